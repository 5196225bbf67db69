-- nothing_left_behind: Every unfinished record waits for its buyer or a date, or has an open exception.
WITH unfinished (type, id, ref, why) AS (
  SELECT 'cart', id, ref, status FROM commerce_cart
  WHERE status = 'open' AND expires_at < now() + interval '1 hour'
  UNION ALL
  SELECT 'hold', id, 'a hold', status FROM commerce_hold
  WHERE status = 'active' AND (expires_at < now() + interval '1 hour' OR lease = 'pending')
    OR status = 'released' AND lease_key <> '' AND lease <> 'returned'
  UNION ALL
  SELECT 'order', id, ref, status FROM commerce_order o
  WHERE status NOT IN ('fulfilled', 'void') AND (
    status = 'needs_attention'
    OR status = 'initiated' AND released_at IS NULL
    OR pay_by < now() + interval '1 hour'
    OR terms = 'on_account'
    OR total <= (
      SELECT sum(amount - refunded) FROM commerce_payment
      WHERE order_id = o.id AND status IN ('authorized', 'succeeded') AND dispute IN ('', 'won')
    )
  ) OR balance_due_at < now()
  UNION ALL
  SELECT 'orderline', id, 'a line', obligation FROM commerce_orderline WHERE stale_at IS NOT NULL
  UNION ALL
  SELECT 'payment', id, ref, status FROM commerce_payment
  WHERE status IN ('pending', 'uncertain', 'authorized') OR check_at IS NOT NULL OR recheck_at < now()
  UNION ALL
  SELECT 'adjustment', id, ref, status FROM commerce_adjustment WHERE status = 'in_progress'
  UNION ALL
  SELECT 'bill', id, key, status FROM commerce_bill
  WHERE status = 'scheduled' AND coalesce(retry_at, due_at) < now() + interval '1 hour'
  UNION ALL
  SELECT 'grant', id, ref, status FROM commerce_grant
  WHERE status = 'active' AND valid_until < now() + interval '1 hour'
  UNION ALL
  SELECT 'stock', id, sku, 'drifted' FROM commerce_stock s
  WHERE reserved <> (
    SELECT coalesce(sum(quantity), 0) FROM commerce_hold WHERE stock_id = s.id AND status = 'active'
  )
  UNION ALL
  SELECT 'webhook', id, 'a webhook', status FROM sweeps_webhook WHERE status <> 'delivered'
)
SELECT * FROM unfinished u
WHERE NOT EXISTS (
  SELECT FROM sweeps_sweepexception
  WHERE (split_part(record_type, '.', 2), record_id) = (u.type, u.id::text)
    AND closed_at IS NULL AND severity <> 'info'
);

-- calls_settled: No call to a service is left with its outcome unknown or unapplied.
SELECT pass_name, record_id, step FROM sweeps_operation WHERE finished_at IS NULL;

-- only_the_sick_flagged: The faults left no exception on a healthy record, a pass or a service.
SELECT kind, record_ref, pass_name, message
FROM sweeps_sweepexception e
WHERE closed_at IS NULL AND severity <> 'info' AND record_ref !~ '^(poison|drift)-' AND NOT EXISTS (
  SELECT FROM commerce_order o
  JOIN commerce_orderline l ON l.order_id = o.id
  JOIN commerce_stock s ON s.id = l.stock_id
  WHERE o.ref = e.record_ref AND (
    (e.kind, o.billing_account) = ('billing_failed', 'declines')
    OR (e.kind, o.status, s.sku) = ('refund_due', 'void', 'RARE')
  )
) AND NOT EXISTS (
  SELECT FROM commerce_payment p JOIN commerce_order o ON o.id = p.order_id
  LEFT JOIN commerce_adjustment a ON a.payment_id = p.id
  WHERE CASE e.kind
    WHEN 'payment_disputed' THEN e.record_ref = p.ref AND p.dispute = 'lost'
    WHEN 'payment_lost' THEN e.record_ref = o.ref AND (
      p.returned_at IS NOT NULL OR p.dispute = 'lost' AND EXISTS (
        SELECT FROM sweeps_event
        WHERE (kind, record_ref, reason) = ('order.fulfilled', o.ref, 'Checked at the warehouse.')
      )
    )
    WHEN 'order_stalled' THEN e.record_ref = o.ref AND o.status = 'pending'
      AND (p.dispute = 'lost' OR p.returned_at IS NOT NULL)
    ELSE e.record_ref = o.ref AND e.kind IN ('refund_due', 'refund_failed') AND a.status = 'failed'
  END
);

-- sweeping_resumed: After the last fault, every sweep of a minute ran whole, on its schedule.
SELECT name
FROM django_q_schedule, seen.ending
WHERE minutes = 1 AND NOT EXISTS (
  SELECT FROM sweeps_run
  WHERE sweep = name AND whole AND trigger = 'schedule'
    AND status IN ('ok', 'failed') AND started_at > calm_at
);

-- processes_recovered: Both clusters complete tasks, health says so, and no process is orphaned.
SELECT is_whole, strays, vouching
FROM seen.ending, LATERAL (
  SELECT count(*) AS vouching FROM sweeps_runner WHERE seen_at > calm_at
) runners
WHERE NOT is_whole OR strays <> '{}' OR vouching < 2;
