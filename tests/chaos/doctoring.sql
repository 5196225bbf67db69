-- Each of these spoils a sound end state in a way that the check of its name must notice.

-- charged_once: A charge is taken a second time.
INSERT INTO seen.charges SELECT * FROM seen.charges LIMIT 1;

-- payments_agree: The gateway took a payment that is cancelled here.
UPDATE seen.payments SET status = 'succeeded' WHERE status = 'cancelled';

-- payments_agree: The gateway has a payment that is unknown here.
INSERT INTO seen.payments (ref, "order", status, amount) VALUES ('stray', 'b1', 'succeeded', 1);

-- charged_once: All of an authorization is captured, though the order was amended to less.
UPDATE seen.charges SET amount = 30 WHERE "order" IN (SELECT ref FROM commerce_order WHERE amended_from <> '[]');

-- payments_agree: An old report has opened a dispute that was won.
UPDATE commerce_payment SET dispute = 'open' WHERE dispute = 'won';

-- installments_charged: An installment is never charged.
DELETE FROM seen.charges WHERE ref = (SELECT min(key) FROM commerce_bill WHERE key IN (SELECT ref FROM seen.charges));

-- invoiced_once: An invoice is sent twice.
INSERT INTO seen.invoices SELECT * FROM seen.invoices LIMIT 1;

-- invoiced_once: An invoice is never sent.
DELETE FROM seen.invoices;

-- refunded_once: A refund is made twice.
INSERT INTO seen.refunds SELECT * FROM seen.refunds WHERE key <> '' LIMIT 1;

-- refunded_once: A refund is never made.
DELETE FROM seen.refunds WHERE ref = (SELECT min(ref) FROM seen.refunds WHERE key <> '');

-- refunds_booked: A refund is not counted against its payment.
UPDATE commerce_payment SET refunded = 0;

-- refunds_booked: A refund that was made at the gateway goes unnoticed.
UPDATE commerce_payment SET refunded = 0 WHERE ref IN (SELECT payment FROM seen.refunds WHERE key = '');

-- refunds_agree: A refund that has bounced still counts as made.
UPDATE commerce_adjustment SET status = 'succeeded' WHERE status = 'failed';

-- delivered_on_good_money: An order goes out though half of its money was returned.
INSERT INTO seen.deliveries ("order", at) SELECT "order", now() FROM seen.payments WHERE (status, amount) = ('failed', 20);

-- delivered_on_good_money: An order goes out a moment before its dispute is won.
UPDATE seen.deliveries d SET at = (
  SELECT min(sent_at) FROM seen.writes WHERE split_part(path, '/', 3) = d."order" AND body ->> 'dispute' = 'won'
) WHERE "order" IN (SELECT "order" FROM seen.payments WHERE dispute = 'won');

-- losses_shown: Nobody is told of a returned payment.
UPDATE sweeps_sweepexception SET closed_at = now() WHERE kind = 'payment_lost';

-- losses_shown: Nobody is told of a lost dispute.
UPDATE sweeps_sweepexception SET closed_at = now() WHERE kind = 'payment_disputed';

-- losses_shown: A dispute that was won is still shown.
UPDATE seen.payments SET dispute = 'won' WHERE dispute = 'lost';

-- debts_shown: A refund bounces, and is neither shown nor written off.
WITH forgotten AS (UPDATE commerce_order SET written_off = 0)
UPDATE sweeps_sweepexception SET closed_at = now() WHERE kind = 'refund_failed';

-- debts_shown: A buyer has paid too much, and nobody is told.
DELETE FROM seen.refunds WHERE key = '';

-- debts_shown: Money is written off that was never owed.
UPDATE commerce_order SET written_off = 1 WHERE written_off = 0;

-- paid_not_void: A paid order is void.
UPDATE commerce_order SET status = 'void' WHERE status = 'fulfilled';

-- voided_unpaid: A sweep voids an order after its payment.
UPDATE sweeps_event SET kind = 'order.voided' WHERE kind = 'order.fulfilled';

-- booked_at_home: A charge is made in another shop's name.
UPDATE seen.charges SET workspace = 'another';

-- delivered_once: An order goes out twice.
INSERT INTO seen.deliveries SELECT * FROM seen.deliveries LIMIT 1;

-- delivered_once: A fulfilled order never went out.
DELETE FROM seen.deliveries WHERE "order" = (SELECT min("order") FROM seen.deliveries);

-- delivered_paid: An order went out for money that never came.
UPDATE seen.payments SET status = 'failed';

-- vouchers_issued_once: A voucher that went out is on sale again.
UPDATE commerce_voucher SET status = 'available' WHERE status = 'issued';

-- vouchers_issued_once: Vouchers went out with a second order.
INSERT INTO seen.deliveries SELECT workspace, 'another', lines FROM seen.deliveries;

-- vouchers_follow_holds: A line is a voucher short.
UPDATE commerce_voucher SET hold_id = NULL WHERE id = (SELECT min(id) FROM commerce_voucher WHERE status = 'issued');

-- granted_once: A buyer gets no grant.
DELETE FROM commerce_grant;

-- stock_conserved: A unit appears from nowhere.
UPDATE commerce_stock SET on_hand = on_hand + 1 WHERE sku = 'MUG';

-- counters_agree: A unit stays reserved for nobody.
UPDATE commerce_stock SET reserved = reserved + 1 WHERE sku = 'MUG';

-- released_once: A release is missing from the ledger.
DELETE FROM commerce_movement WHERE id = (SELECT min(id) FROM commerce_movement WHERE kind = 'ORDER_RELEASE');

-- released_once: A void order keeps its stock.
UPDATE commerce_order SET status = 'void' WHERE billing_account = 'declines';

-- leases_agree: The supplier holds a lease for nobody.
INSERT INTO seen.leases VALUES ('stray', 'b1', 'confirmed');

-- events_once: An event is lost.
DELETE FROM sweeps_event WHERE id = (SELECT min(id) FROM sweeps_event WHERE kind = 'order.fulfilled');

-- events_once: An event is written twice.
INSERT INTO sweeps_event SELECT (jsonb_populate_record(e, '{"id": 0}')).* FROM sweeps_event e WHERE kind = 'order.voided' LIMIT 1;

-- events_once: A return has no event.
DELETE FROM sweeps_event WHERE kind = 'payment.returned';

-- steps_told_once: An order's confirmation is written twice.
UPDATE sweeps_event SET kind = 'order.confirmed' WHERE kind IN ('order.placed', 'order.fulfilled');

-- payments_told_once: Each payment's events are written twice.
INSERT INTO sweeps_event SELECT (jsonb_populate_record(e, jsonb_build_object('id', -id))).* FROM sweeps_event e WHERE kind = 'payment.reported';

-- webhooks_arrive: A webhook never arrives.
DELETE FROM seen.webhooks WHERE id = (SELECT min(id) FROM seen.webhooks);

-- webhooks_arrive: The shop hears of a change that was rolled back.
INSERT INTO seen.webhooks VALUES (0, 'order.voided', 'b1');

-- one_run_at_a_time: A run goes on writing under its successor.
UPDATE sweeps_event SET at = now() WHERE run_id IS NOT NULL;

-- writes_kept: An acknowledged cart has lost its items.
DELETE FROM commerce_cartitem;

-- writes_kept: An acknowledged order is gone.
DELETE FROM commerce_order WHERE id = (SELECT min(id) FROM commerce_order);

-- writes_kept: An acknowledged payment is still pending.
UPDATE commerce_payment SET status = 'pending';

-- writes_kept: An acknowledged amendment is undone.
UPDATE commerce_order SET total = 4000 WHERE amended_from <> '[]';

-- answers_kept: A key is forgotten.
DELETE FROM commerce_requestkey WHERE id = (SELECT min(id) FROM commerce_requestkey);

-- answers_in_order: The API answers 500.
INSERT INTO seen.surprises VALUES ('/orders answered 500');

-- nothing_left_behind: An expired cart is still open.
UPDATE commerce_cart SET status = 'open' WHERE status = 'abandoned';

-- nothing_left_behind: A paid order is not fulfilled.
UPDATE commerce_order SET status = 'pending' WHERE status = 'fulfilled' AND pay_by > now() + interval '1 hour';

-- nothing_left_behind: A poison record has no exception.
DELETE FROM sweeps_sweepexception WHERE record_ref LIKE 'poison-%';

-- calls_settled: A call is never settled.
UPDATE sweeps_operation SET finished_at = NULL WHERE id = (SELECT min(id) FROM sweeps_operation);

-- only_the_sick_flagged: A healthy order is parked.
UPDATE sweeps_sweepexception SET kind = 'record_failed' WHERE kind = 'billing_failed';

-- only_the_sick_flagged: An order whose money is good is said to have lost it.
UPDATE commerce_payment SET returned_at = NULL;

-- sweeping_resumed: One sweep only ran when it was asked to.
UPDATE sweeps_run SET trigger = 'console' WHERE sweep = 'reconciler';

-- processes_recovered: A process is orphaned.
UPDATE seen.ending SET strays = '{1}';

-- processes_recovered: A cluster completes no tasks.
DELETE FROM sweeps_runner;

-- health_knows_outages: Health was fine while the database was down.
INSERT INTO seen.troubles VALUES ('-infinity', 'infinity', true);

-- health_knows_outages: Health reports an outage that never was.
INSERT INTO seen.health VALUES (now() + interval '1 min', now() + interval '1 min', 503, 'database unavailable');

-- health_knows_lateness: Health vouches for a sweep that has long been silent.
UPDATE sweeps_run SET finished_at = finished_at - interval '1 hour' WHERE sweep = 'checkout';

-- health_knows_lateness: Health calls a sweep late that has just run.
INSERT INTO seen.health VALUES (now() + interval '30 s', now() + interval '30 s', 503, 'alarm', '{"checkout": "late"}');

-- health_alarms: A late sweep gets a 200.
UPDATE seen.health SET sweeps = '{"checkout": "late"}' WHERE code = 200;

-- healthy_kept_moving: A healthy order goes out only after the other workspaces have recovered.
UPDATE seen.deliveries SET at = (SELECT max(ended) FROM seen.watched) + interval '1 s' WHERE "order" = 'watched-1';

-- failing_were_called: No call met the faults.
UPDATE seen.watched SET faults_were_met = false;
