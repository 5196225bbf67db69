-- writes: writes acknowledged
SELECT count(*) FROM seen.writes WHERE taken;

-- orders: orders placed
SELECT count(*) FROM commerce_order;

-- deliveries: orders delivered
SELECT count(*) FROM seen.deliveries;

-- doubts: … that a person had to confirm
SELECT count(*) FROM sweeps_event WHERE kind = 'order.fulfilled' AND reason = 'Checked at the warehouse.';

-- voids: orders voided by a sweep
SELECT count(*) FROM sweeps_event WHERE kind = 'order.voided' AND run_id IS NOT NULL;

-- charges: charges and captures
SELECT count(*) FROM seen.charges;

-- invoices: invoices
SELECT count(*) FROM seen.invoices;

-- refunds: refunds and credits
SELECT count(*) FROM seen.refunds;

-- bounces: … that bounced
SELECT count(*) FROM seen.refunds WHERE status = 'failed';

-- returns: payments returned by the bank
SELECT count(*) FROM commerce_payment WHERE returned_at IS NOT NULL;

-- disputes: payments disputed
SELECT count(*) FROM seen.payments WHERE dispute IS NOT NULL;

-- amendments: orders amended
SELECT count(*) FROM seen.writes WHERE taken AND path LIKE '%/amend';

-- written_off: debts written off
SELECT count(*) FROM commerce_order WHERE written_off > 0;

-- vouchers: vouchers issued
SELECT count(*) FROM commerce_voucher WHERE status = 'issued';

-- releases: stock releases
SELECT count(*) FROM commerce_movement WHERE kind = 'ORDER_RELEASE';

-- webhooks: webhooks delivered
SELECT count(DISTINCT id) FROM seen.webhooks;

-- runs: runs finished
SELECT count(*) FROM sweeps_run WHERE status IN ('ok', 'failed');

-- cut: runs cut short
SELECT count(*) FROM sweeps_run WHERE status = 'interrupted';

-- health: health checks
SELECT count(*) FROM seen.health;

-- silence: … that got no answer
SELECT count(*) FROM seen.health WHERE code IS NULL;

-- outage: … that said “database unavailable”
SELECT count(*) FROM seen.health WHERE status = 'database unavailable';

-- late: … that said “late”
SELECT count(*) FROM seen.health WHERE sweeps @? '$.* ? (@ == "late")';
