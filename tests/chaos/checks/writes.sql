-- writes_kept: Every write that the API acknowledged is there.
SELECT key, path
FROM seen.writes w JOIN sweeps_workspace home ON home.slug = w.workspace
WHERE taken AND NOT CASE
  WHEN path = '/carts' THEN body -> 'items' <@ (
    SELECT coalesce(jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity)), '[]')
    FROM commerce_cart c
    JOIN commerce_cartitem i ON i.cart_id = c.id
    JOIN commerce_stock s ON s.id = i.stock_id
    WHERE (c.workspace_id, c.ref) = (home.id, body ->> 'ref')
      AND c.expires_at = (body ->> 'expires_at')::timestamptz
  )
  WHEN path = '/orders' AND EXISTS (
    SELECT FROM seen.writes WHERE taken AND path = '/orders/' || (w.body ->> 'ref') || '/amend'
  ) THEN true  -- The amendment is checked in its place.
  WHEN path = '/orders' OR path LIKE '%/amend' THEN EXISTS (
    SELECT FROM commerce_order o
    JOIN commerce_orderline l ON l.order_id = o.id AND l.quantity > 0
    JOIN commerce_stock s ON s.id = l.stock_id
    WHERE (o.workspace_id, o.ref) = (home.id, coalesce(body ->> 'ref', split_part(path, '/', 3)))
      AND o.total = (body ->> 'total')::numeric * 100
      AND (body ->> 'pay_by' IS NULL OR o.pay_by = (body ->> 'pay_by')::timestamptz)
    HAVING count(*) = jsonb_array_length(answer -> 'lines')
      AND answer -> 'lines' @> jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity))
  )
  WHEN path LIKE '%/payments' THEN EXISTS (
    SELECT FROM commerce_payment p
    WHERE (p.workspace_id, p.ref) = (home.id, body ->> 'ref')
      AND (p.amount = (body ->> 'amount')::numeric * 100 OR body ->> 'status' = 'authorized' AND p.amount = (
        SELECT total FROM commerce_order WHERE id = p.order_id AND amended_from <> '[]'
      ))
      AND (p.status = 'succeeded' OR p.returned_at IS NOT NULL OR body ->> 'status' <> 'succeeded')
  )
  WHEN path LIKE '%/refunds' THEN EXISTS (
    SELECT FROM commerce_adjustment a WHERE (a.workspace_id, a.ref) = (home.id, body ->> 'ref')
  )
  WHEN path LIKE '%/void' THEN EXISTS (
    SELECT FROM commerce_order o
    WHERE (o.workspace_id, o.ref, o.status) = (home.id, split_part(path, '/', 3), 'void')
  )
  WHEN path = '/grants' THEN EXISTS (
    SELECT FROM commerce_grant g WHERE (g.workspace_id, g.ref) = (home.id, body ->> 'ref')
  )
  WHEN path = '/vouchers' THEN jsonb_array_length(body -> 'codes') = (
    SELECT count(*) FROM commerce_voucher v WHERE v.workspace_id = home.id AND body -> 'codes' ? code
  )
  ELSE path LIKE '/stock%'  -- `stock_conserved` adds these up.
END;

-- answers_kept: The request ledger has exactly the writes that were acknowledged, with their answers.
SELECT key, w.path
FROM (SELECT * FROM seen.writes WHERE taken) w FULL JOIN commerce_requestkey k USING (key)
WHERE w.answer IS DISTINCT FROM (k.answer ->> 'body')::jsonb;

-- answers_in_order: The API gave no answer that its manual does not allow for, and no 500.
SELECT what FROM seen.surprises;
