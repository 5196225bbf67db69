-- events_once: Each change has exactly one event, and no event tells of a change that never was.
WITH expected (kind, ref) AS (
  SELECT 'cart.opened', ref FROM commerce_cart
  UNION ALL SELECT 'cart.' || status, ref FROM commerce_cart WHERE status <> 'open'
  UNION ALL SELECT 'order.placed', ref FROM commerce_order
  UNION ALL SELECT 'order.fulfilled', ref FROM commerce_order WHERE status = 'fulfilled'
  UNION ALL SELECT 'order.voided', ref FROM commerce_order WHERE status = 'void'
  UNION ALL SELECT kind || '.started', ref FROM commerce_adjustment
  UNION ALL SELECT kind || '.' || status, ref FROM commerce_adjustment WHERE status <> 'in_progress'
  UNION ALL SELECT 'grant.issued', ref FROM commerce_grant
  UNION ALL SELECT 'grant.expired', ref FROM commerce_grant WHERE status = 'expired'
  UNION ALL SELECT 'bill.accepted', o.ref || ' / ' || kind
    FROM commerce_bill b JOIN commerce_order o ON o.id = b.order_id WHERE b.status = 'accepted'
  -- A refund may be heard to succeed before it bounces.
  UNION ALL SELECT DISTINCT e.kind, a.ref
    FROM commerce_adjustment a JOIN sweeps_event e ON e.record_ref = a.ref
    WHERE (a.status, e.kind) = ('failed', 'refund.succeeded')
  UNION ALL SELECT 'order.amended', ref FROM commerce_order WHERE amended_from <> '[]'
  UNION ALL SELECT 'order.written_off', ref FROM commerce_order WHERE written_off > 0
  UNION ALL SELECT 'payment.returned', o.ref
    FROM commerce_payment p JOIN commerce_order o ON o.id = p.order_id WHERE returned_at IS NOT NULL
  -- A late payment undoes a void.
  UNION ALL SELECT 'order.voided', record_ref FROM (
    SELECT record_ref, kind, lag(kind) OVER (PARTITION BY record_ref ORDER BY id) AS before
    FROM sweeps_event WHERE kind IN ('order.voided', 'order.revived')
  ) history WHERE (before, kind) = ('order.voided', 'order.revived')
), written (kind, ref) AS (
  SELECT kind, record_ref FROM sweeps_event
  WHERE kind ~ '^(cart|refund|credit|grant)\.'
    OR kind IN ('order.placed', 'order.fulfilled', 'order.voided', 'bill.accepted')
    OR kind IN ('order.amended', 'order.written_off', 'payment.returned')
)
(SELECT 'lost', * FROM expected EXCEPT ALL SELECT 'lost', * FROM written)
UNION ALL
(SELECT 'too many', * FROM written EXCEPT ALL SELECT 'too many', * FROM expected);

-- steps_told_once: No step of an order, hold or lease has two events, and a lease's last has one.
SELECT kind, record_id
FROM sweeps_event
WHERE kind ~ '^(order\.(confirmed|released)|hold\.(expired|released)|lease\..*)$'
GROUP BY kind, record_id
HAVING count(*) > 1
UNION ALL (
  SELECT 'lease.' || lease, id::text FROM commerce_hold WHERE lease NOT IN ('', 'pending')
  EXCEPT SELECT kind, record_id FROM sweeps_event
);

-- payments_told_once: No state of a payment has two events, and its last state has one.
SELECT p.ref, p.status, count(e.id)
FROM commerce_payment p
LEFT JOIN sweeps_event e ON e.kind = 'payment.reported' AND e.payload ->> 'payment' = p.ref
GROUP BY p.id
HAVING NOT coalesce(bool_or(e.payload ->> 'status' = p.status), false)
  -- Learning the gateway's id for it is news too, once. So is learning that it had succeeded
  -- before it failed, and a refund that bounces brings an earlier state back.
  OR count(e.id) > count(DISTINCT e.payload) + (p.provider_ref <> '')::int
    + (p.returned_at IS NOT NULL)::int + (p.bounced_at IS NOT NULL)::int;

-- webhooks_arrive: The shop heard of every event that it asked for, and of nothing else.
SELECT id, kind, record_ref, CASE WHEN heard THEN 'no such event' ELSE 'never arrived' END
FROM (
  SELECT e.id, e.kind, e.record_ref, count(w.id) AS queued
  FROM sweeps_event e
  JOIN sweeps_endpoint p ON p.workspace_id = e.workspace_id AND p.kinds LIKE '% ' || e.kind || ' %'
  LEFT JOIN sweeps_webhook w ON w.event_id = e.id
  GROUP BY e.id
) wanted
FULL JOIN (SELECT DISTINCT *, true AS heard FROM seen.webhooks) shop USING (id, kind, record_ref)
WHERE heard IS NULL OR queued IS DISTINCT FROM 1;

-- one_run_at_a_time: No run changed anything after the next run of its sweep had begun.
SELECT run.sweep, run.id, e.kind, e.record_ref
FROM (
  SELECT id, sweep, lead(started_at) OVER (PARTITION BY sweep ORDER BY id) AS succeeded_at FROM sweeps_run
) run
JOIN sweeps_event e ON e.run_id = run.id AND e.at > run.succeeded_at;
