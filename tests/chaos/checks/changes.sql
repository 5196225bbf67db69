-- delivered_on_good_money: No order went out before the shop's newest reports showed it paid in full.
WITH reports AS (
  SELECT split_part(path, '/', 3) AS "order", body ->> 'ref' AS ref, sent_at,
    (body ->> 'at')::timestamptz AS at,
    CASE WHEN body ->> 'status' = 'succeeded' AND coalesce(body ->> 'dispute', 'won') = 'won'
      THEN (body ->> 'amount')::numeric * 100 ELSE 0 END AS worth
  FROM seen.writes WHERE path LIKE '%/payments' AND body ? 'at'
)
SELECT o.ref, d.at
FROM commerce_order o JOIN seen.deliveries d ON d."order" = o.ref
WHERE o.ref IN (SELECT "order" FROM reports) AND NOT EXISTS (
  -- Any earlier moment will do, since a call that is on its way cannot be taken back.
  SELECT FROM reports moment
  WHERE moment."order" = o.ref AND moment.sent_at < d.at AND o.total <= (
    SELECT sum(worth) FROM (
      SELECT DISTINCT ON (ref) worth FROM reports
      WHERE "order" = o.ref AND sent_at <= moment.sent_at
      ORDER BY ref, at DESC
    ) newest
  )
);

-- losses_shown: Every payment that the bank has returned, or that is disputed, has an open exception.
WITH losses (kind, ref) AS (
  SELECT 'payment_disputed', ref FROM seen.payments WHERE dispute IN ('inquiry', 'open', 'lost')
  UNION
  SELECT 'payment_lost', p."order"
  FROM seen.payments p JOIN seen.writes w ON w.body ->> 'ref' = p.ref
  WHERE p.status = 'failed' AND w.body ->> 'status' = 'succeeded'
  UNION
  -- An order that a person marks as delivered is also shown as unpaid, if its dispute is lost.
  SELECT 'payment_lost', p."order"
  FROM seen.payments p JOIN sweeps_event e ON e.record_ref = p."order"
  WHERE p.dispute = 'lost' AND e.kind = 'order.fulfilled' AND e.reason = 'Checked at the warehouse.'
), shown (kind, ref) AS (
  SELECT kind, record_ref FROM sweeps_sweepexception
  WHERE kind IN ('payment_disputed', 'payment_lost') AND closed_at IS NULL
)
(SELECT 'not shown', * FROM losses EXCEPT ALL SELECT 'not shown', * FROM shown)
UNION ALL
(SELECT 'no such loss', * FROM shown EXCEPT ALL SELECT 'no such loss', * FROM losses);

-- debts_shown: What a buyer is owed by the gateway's books is in an open exception, or written off.
SELECT o.ref, debt.kind, debt.amount, shown.amount, o.written_off
FROM commerce_order o,
LATERAL (
  SELECT coalesce(sum(amount), 0) * 100 AS paid
  FROM seen.payments
  WHERE "order" = o.ref AND status = 'succeeded' AND coalesce(dispute, 'won') = 'won'
) payments,
LATERAL (
  SELECT coalesce(sum(amount) FILTER (WHERE status = 'succeeded'), 0) * 100 AS refunded,
    coalesce(sum(amount) FILTER (WHERE status = 'failed'), 0) * 100 AS bounced
  FROM seen.refunds WHERE "order" = o.ref
) refunds,
LATERAL (
  VALUES ('refund_due', greatest(paid - refunded - o.total * (o.status <> 'void')::int, 0)),
    ('refund_failed', bounced)
) debt (kind, amount),
LATERAL (
  SELECT coalesce(sum((payload ->> 'amount')::numeric), 0) AS amount
  FROM sweeps_sweepexception WHERE (record_ref, kind) = (o.ref, debt.kind) AND closed_at IS NULL
) shown
WHERE debt.amount <> shown.amount + o.written_off;
