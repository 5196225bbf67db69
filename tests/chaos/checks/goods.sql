-- delivered_once: Every fulfilled order went out exactly once, and no other did.
SELECT o.ref, o.status, count(d."order")
FROM commerce_order o LEFT JOIN seen.deliveries d ON d."order" = o.ref
GROUP BY o.id
HAVING count(d."order") <> (o.status = 'fulfilled')::int;

-- delivered_paid: Nothing went out unpaid, unless on account.
SELECT o.ref
FROM commerce_order o JOIN seen.deliveries d ON d."order" = o.ref
WHERE o.terms <> 'on_account' AND o.total > 100 * (
  SELECT coalesce(sum(amount - refunded), 0)
  FROM seen.payments p
  WHERE "order" = o.ref AND (status = 'succeeded' OR EXISTS (
    -- The bank has returned it. `delivered_on_good_money` checks which came first.
    SELECT FROM seen.writes WHERE (body ->> 'ref', body ->> 'status') = (p.ref, 'failed')
  ))
);

-- vouchers_issued_once: The vouchers that went out are those marked as issued, each to one order.
SELECT code, count(sent."order"), min(issued.ref)
FROM (
  SELECT "order", code
  FROM seen.deliveries, jsonb_array_elements(lines) line, jsonb_array_elements_text(line -> 'codes') code
) sent
FULL JOIN (
  SELECT v.code, o.ref
  FROM commerce_voucher v
  LEFT JOIN commerce_hold h ON h.id = v.hold_id
  LEFT JOIN commerce_orderline l ON l.id = h.line_id
  LEFT JOIN commerce_order o ON o.id = l.order_id
  WHERE v.status = 'issued'
) issued USING (code)
GROUP BY code
HAVING count(*) > 1 OR min(sent."order") IS NULL OR min(sent."order") IS DISTINCT FROM min(issued.ref);

-- vouchers_follow_holds: A hold has a voucher for each unit until it is released, and then none.
SELECT h.id, h.status, h.quantity, count(v.id)
FROM commerce_hold h
JOIN commerce_stock s ON s.id = h.stock_id AND s.pooled
LEFT JOIN commerce_voucher v ON v.hold_id = h.id
GROUP BY h.id
HAVING count(v.id) <> h.quantity * (h.status <> 'released')::int;

-- granted_once: A line that grants access has one grant if its order is fulfilled, and else none.
SELECT o.ref, o.status
FROM commerce_order o
WHERE (SELECT count(*) FROM commerce_grant WHERE holder = o.ref) <> (
  SELECT count(*) FROM commerce_orderline l JOIN commerce_stock s ON s.id = l.stock_id
  WHERE l.order_id = o.id AND l.quantity > 0 AND s.grant_days > 0 AND o.status = 'fulfilled'
);

-- stock_conserved: On hand is what the shop put in, less what the fulfillment service sent out.
WITH changes AS (
  SELECT workspace, coalesce(body ->> 'sku', split_part(path, '/', 3)) AS sku,
    coalesce((body ->> 'on_hand')::int, (body ->> 'change')::int, jsonb_array_length(body -> 'codes')) AS n
  FROM seen.writes WHERE taken AND path ~ '^/(stock|vouchers)'
  UNION ALL
  SELECT workspace, line ->> 'sku', -(line ->> 'quantity')::int
  FROM seen.deliveries, jsonb_array_elements(lines) line
)
SELECT workspace, sku, on_hand, expected
FROM (SELECT workspace, sku, sum(n) AS expected FROM changes GROUP BY 1, 2) outside
FULL JOIN (
  SELECT w.slug AS workspace, sku, on_hand
  FROM commerce_stock JOIN sweeps_workspace w ON w.id = workspace_id
) inside USING (workspace, sku)
WHERE on_hand IS DISTINCT FROM expected;

-- counters_agree: A counter agrees with its holds and its ledger, unless it was made to drift.
SELECT s.sku, s.reserved, held.n, ledger.reserved, s.on_hand, ledger.on_hand
FROM commerce_stock s,
LATERAL (
  SELECT coalesce(sum(quantity), 0) AS n FROM commerce_hold WHERE stock_id = s.id AND status = 'active'
) held,
LATERAL (
  SELECT
    sum(quantity * CASE kind WHEN 'ORDER_RESERVE' THEN 1 WHEN 'ADJUST' THEN 0 ELSE -1 END) AS reserved,
    sum(quantity * CASE kind WHEN 'ADJUST' THEN 1 WHEN 'ORDER_CONFIRM' THEN -1 ELSE 0 END) AS on_hand
  FROM commerce_movement WHERE stock_id = s.id
) ledger
WHERE (ledger.reserved, ledger.on_hand) IS DISTINCT FROM (held.n, s.on_hand)
  OR (s.reserved <> held.n AND s.sku NOT LIKE 'drift-%');

-- released_once: A hold is reserved once, and is ended once, as the fate of its cart or order says.
SELECT coalesce(o.ref, c.ref), h.status, moved.kinds
FROM commerce_hold h
LEFT JOIN commerce_orderline l ON l.id = h.line_id
LEFT JOIN commerce_order o ON o.id = l.order_id
LEFT JOIN commerce_cartitem i ON i.id = h.item_id
LEFT JOIN commerce_cart c ON c.id = i.cart_id
LEFT JOIN (
  SELECT hold_id, string_agg(kind, ' ' ORDER BY id) AS kinds FROM commerce_movement GROUP BY 1
) moved ON moved.hold_id = h.id
WHERE moved.kinds IS DISTINCT FROM 'ORDER_RESERVE' || CASE h.status
    WHEN 'released' THEN ' ORDER_RELEASE' WHEN 'confirmed' THEN ' ORDER_CONFIRM' ELSE '' END
  OR h.status = 'active' AND (coalesce(o.status, c.status) NOT IN ('open', 'initiated', 'pending', 'needs_attention'))
  OR h.status = 'confirmed' AND o.status IS DISTINCT FROM 'fulfilled';

-- leases_agree: The supplier holds a lease for exactly the holds that still need one.
SELECT coalesce(h.lease_key, theirs.key), h.status, h.lease, theirs.status
FROM (SELECT * FROM commerce_hold WHERE lease <> '') h
FULL JOIN seen.leases theirs ON theirs.key = h.lease_key
WHERE coalesce(h.status <> 'released', false) <> coalesce(theirs.status = 'confirmed', false);
