-- charged_once: No payment is taken twice, and no order is charged more than its total.
SELECT "order", count(*), sum(amount)
FROM seen.charges JOIN commerce_order o ON o.ref = "order"
GROUP BY "order", o.total
HAVING count(*) > count(DISTINCT charges.ref) OR sum(amount) * 100 > o.total;

-- payments_agree: Every payment has the same outcome, amount and dispute here as at the gateway.
SELECT coalesce(ours.ref, theirs.ref), ours.status, theirs.status
FROM commerce_payment ours
JOIN commerce_order o ON o.id = ours.order_id
FULL JOIN seen.payments theirs ON (theirs.ref, theirs."order") = (ours.ref, o.ref)
WHERE (ours.status, ours.amount, ours.dispute)
  IS DISTINCT FROM (theirs.status, theirs.amount * 100, coalesce(theirs.dispute, ''));

-- installments_charged: Every installment that a good card owes is charged.
SELECT o.ref, o.total, sum(c.amount)
FROM commerce_order o LEFT JOIN seen.charges c ON c."order" = o.ref
WHERE o.billing_account IN ('card', 'two-step')
GROUP BY o.id
HAVING coalesce(sum(c.amount), 0) * 100 < o.total;

-- invoiced_once: Every order that asked for an invoice has exactly one, for its total.
SELECT o.ref, count(i.ref)
FROM commerce_order o LEFT JOIN seen.invoices i ON i."order" = o.ref
GROUP BY o.id
HAVING coalesce(sum(i.amount), 0) * 100 <> o.total * (o.billed AND o.billing_account = '')::int;

-- refunded_once: Every refund or credit that the shop asked for is made exactly once.
WITH asked AS (
  SELECT body ->> 'ref' AS ref, (body ->> 'amount')::numeric AS amount
  FROM seen.writes WHERE taken AND path LIKE '%/refunds' AND body ->> 'status' = 'requested'
), made AS (
  SELECT ref, amount FROM seen.refunds WHERE key <> ''  -- One made by hand has no key.
)
(SELECT 'not made', * FROM asked EXCEPT ALL SELECT 'not made', * FROM made)
UNION ALL
(SELECT 'too many', * FROM made EXCEPT ALL SELECT 'too many', * FROM asked);

-- refunds_booked: A payment counts as refunded exactly what went back to the buyer.
SELECT p.ref, p.refunded, sum(r.amount)
FROM commerce_payment p
LEFT JOIN seen.refunds r ON r.payment = p.ref AND r.status = 'succeeded'
GROUP BY p.id
HAVING p.refunded <> coalesce(sum(r.amount), 0) * 100;

-- refunds_agree: Every refund or credit that was sent has the same outcome here as at the gateway.
SELECT ref, ours.status, theirs.status
FROM commerce_adjustment ours
FULL JOIN (SELECT * FROM seen.refunds WHERE key <> '') theirs USING (ref)
WHERE ours.status IS DISTINCT FROM theirs.status;

-- paid_not_void: No void order keeps money, unless its stock was resold and a refund is shown as due.
SELECT o.ref, p.status, p.amount
FROM commerce_order o JOIN seen.payments p ON p."order" = o.ref
WHERE o.status = 'void'
  AND p.status IN ('succeeded', 'authorized')
  AND p.amount > p.refunded
  AND NOT EXISTS (
    SELECT FROM sweeps_sweepexception e, commerce_orderline l, commerce_stock s
    WHERE (e.record_ref, e.kind) = (o.ref, 'refund_due') AND e.closed_at IS NULL
      AND l.order_id = o.id AND s.id = l.stock_id AND s.sku = 'RARE'
  );

-- voided_unpaid: No sweep voided an order, even for a moment, that was paid or being paid.
SELECT voided.record_ref, paid.status
FROM sweeps_event voided, LATERAL (
  SELECT DISTINCT ON (payload ->> 'payment') payload ->> 'status' AS status
  FROM sweeps_event
  WHERE (record_id, record_type) = (voided.record_id, voided.record_type)
    AND kind = 'payment.reported' AND id < voided.id
  ORDER BY payload ->> 'payment', id DESC
) paid
WHERE voided.kind = 'order.voided' AND voided.run_id IS NOT NULL
  AND paid.status NOT IN ('failed', 'cancelled');

-- booked_at_home: Every effect at a service is in the name of its order's own workspace.
SELECT *
FROM (
  SELECT workspace, "order" FROM seen.payments
  UNION SELECT workspace, "order" FROM seen.charges
  UNION SELECT workspace, "order" FROM seen.refunds
  UNION SELECT workspace, "order" FROM seen.invoices
  UNION SELECT workspace, "order" FROM seen.deliveries
) booked
EXCEPT SELECT w.slug, o.ref FROM commerce_order o JOIN sweeps_workspace w ON w.id = o.workspace_id;
