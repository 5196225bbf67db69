"""Refunds, bounces, chargebacks and write-offs on one order."""

from itertools import permutations

import pytest

from commerce.models import Adjustment, Grant, Order, Payment
from tests.support.product import load, run, run_all
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    item,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

DAY = 24 * 60


def refund(shop, outcome, amount, ref="r1", payment="p1", **more):
    named = {"ref": ref, "payment": payment, "amount": amount, "status": outcome}
    return shop.post("/orders/o1/refunds", **named, **more)


def owed():
    return [(each.kind, each.stake) for each in open_exceptions()]


def sell_a_course(shop, **paid):
    shop.post("/stock", sku="COURSE", on_hand=5, grant_days=90)
    shop.order(lines=[item("COURSE")]), shop.pay(at=minutes(-20), **paid), run("fulfillment")


def test_a_fully_refunded_order_on_account_does_not_ship_unseen(shop, sandbox):
    sandbox.pay(refunded="40.00")
    shop.order(terms="on_account"), shop.pay(), refund(shop, "succeeded", "40"), run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled"])


def test_an_order_on_account_that_owes_a_failed_refund_is_not_sent(shop):
    shop.order(terms="on_account"), shop.pay(), refund(shop, "failed", "40"), run_all(2)
    assert status() == "pending"


def test_an_order_on_account_that_the_provider_refunded_does_not_ship_unseen(shop, sandbox):
    sandbox.pay(refunded="40.00")
    shop.order(terms="on_account"), shop.pay(status="uncertain", at=minutes(-5)), run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled"])


def test_a_write_off_does_not_send_an_order_that_was_refunded_in_full(shop, travel):
    shop.order(), shop.pay(), refund(shop, "succeeded", "40"), run_all()
    refund(shop, "failed", "40"), run_all()
    [debt] = [each for each in open_exceptions() if each.kind == "refund_failed"]
    shop.post(f"/exceptions/{debt.pk}/resolve", reason="The buyer cannot be reached.")
    travel(minutes=6), run_all(2)
    assert status() == "pending"


def test_a_chargeback_of_a_failed_refund_pays_that_debt(shop):
    shop.order(), shop.pay(at=minutes(-20)), run("fulfillment")
    refund(shop, "failed", "15")
    lost = payment(at=minutes(-20), dispute="lost", charged_back="15", dispute_at=minutes(0))
    load(order(status="fulfilled", payments=[lost]))
    assert kinds() == ["payment_disputed"]


def test_a_double_payment_that_is_charged_back_leaves_no_debt_and_keeps_access(shop):
    sell_a_course(shop)
    shop.pay(ref="p2", at=minutes(-19)), refund(shop, "failed", "40", payment="p2")
    receipt = shop.pay(ref="p2", dispute="lost", at=minutes(0))
    assert (receipt["refund_due"], Grant.objects.get().status) == ("0.00", "active")


@pytest.mark.parametrize("arrival", list(permutations(range(3))), ids=str)
def test_a_bounce_and_its_second_try_may_arrive_in_any_order(shop, arrival):
    shop.order(), shop.pay(at=minutes(-20)), run("fulfillment")
    story = [("succeeded", "r1", -10), ("failed", "r1", -8), ("succeeded", "r2", -6)]
    for outcome, ref, at in (story[n] for n in arrival):
        refund(shop, outcome, "15", ref, at=minutes(at), provider_ref=f"re_{ref}")
    assert (payments()[0][2], owed()) == (1500, [])


def test_marking_a_refund_as_a_duplicate_reopens_the_debt_that_it_paid(shop, click):
    shop.order(), shop.pay(), run("fulfillment"), refund(shop, "failed", "30")
    refund(shop, "succeeded", "15", "r2"), refund(shop, "succeeded", "15", "r3")
    click("Record the outcome", Adjustment.objects.get(ref="r3"), status="duplicate")
    run_all()
    assert (payments()[0][2], owed()) == (1500, [("refund_failed", 1500)])


def test_access_comes_back_when_half_a_refund_was_counted_twice(shop, click):
    sell_a_course(shop)
    refund(shop, "succeeded", "20"), refund(shop, "succeeded", "20", "r2")
    click("Record the outcome", Adjustment.objects.get(ref="r2"), status="duplicate")
    assert (payments()[0][2], Grant.objects.get().status) == (2000, "active")


def test_an_older_refunded_total_does_not_undo_a_newer_one(shop):
    shop.order(), shop.pay(at=minutes(-20)), run("fulfillment")
    shop.pay(refunded="0", at=minutes(-3)), shop.pay(refunded="15", at=minutes(-5))
    assert payments()[0][2] == 0


@pytest.mark.parametrize("end", ["won", "lost"])
def test_a_dispute_that_is_the_first_news_of_a_payment_can_end(shop, end):
    shop.order(), shop.pay(dispute="open", at=minutes(-10)), shop.pay(dispute=end, at=minutes(-5))
    assert Payment.objects.get().dispute == end


def test_a_write_off_on_a_released_order_hides_no_later_debt(shop, click, travel):
    shop.post("/stock", sku="LAST", on_hand=1)
    load(order(status="initiated", pay_by=None, lines=[item("LAST")])), run("reservations")
    shop.order("o2", lines=[item("LAST")]), shop.pay()
    this = Order.objects.get(ref="o1")
    click("Write off", this, amount="40")
    shop.post("/orders/o2/void"), click("Retry fulfillment", this), run("fulfillment")
    assert status() == "fulfilled"
    assert shop.pay(ref="p2")["refund_due"] == "40.00"


def test_a_success_dated_before_the_decline_arrived_does_not_end_the_doubt(shop):
    shop.order(), shop.pay(at=minutes(-10)), shop.pay(status="failed"), run_all()
    assert kinds() == ["payment_in_doubt"]
    shop.pay(at=minutes(-9)), run_all()
    assert status() == "pending"


def test_an_old_file_does_not_undo_a_refunds_failure(shop):
    file = order(
        status="fulfilled", payments=[payment()], adjustments=[adjustment(status="succeeded")]
    )
    load(file | {"adjustments": [adjustment()]})
    refund(shop, "failed", "10", at=minutes(0))
    load(file, flags=["--update"])
    assert owed() == [("refund_failed", 1000)]


def test_with_no_accounting_a_second_equal_refund_is_questioned(shop):
    load(order(status="fulfilled", payments=[payment(refunded="15", at=minutes(-30 * DAY))]))
    refund(shop, "succeeded", "15", at=minutes(0)), run_all()
    assert (payments()[0][2], kinds()) == (1500, ["refund_mismatch"])


def test_the_next_installment_waits_for_a_person_once_access_has_been_ended(shop, sandbox, travel):
    plan = billed_order("o1", (-1, "20"), (2 * DAY, "20"), terms="on_account", deposit=None)
    load(stock("COURSE", grant_days=90), plan | {"lines": [item("COURSE")]}), run_all(2)
    assert (status(), sandbox.amounts("charges")) == ("fulfilled", ["20.00"])
    refund(shop, "requested", "20", payment=Payment.objects.get().ref), run_all(2)
    assert Grant.objects.get().status == "expired"
    travel(days=3), run_all(2)
    seen = (sandbox.amounts("charges"), Grant.objects.get().status, kinds())
    assert seen == (["20.00"], "expired", ["approval_needed"])


def test_an_undelivered_order_does_not_ship_on_a_refund_that_was_refused(shop, sandbox, travel):
    sandbox.pay(), shop.order(), shop.pay()
    sandbox.tell(fault="refuse", path="/accounting/refunds/create")
    refund(shop, "requested", "40"), run_all(2), travel(hours=2), run_all(2)
    assert sandbox.delivered == []


def test_a_bounce_of_a_reported_total_counts_once(shop):
    shop.order(), shop.pay(at=minutes(-20)), run("fulfillment")
    shop.pay(refunded="15", at=minutes(-15)), shop.pay(refunded="0", at=minutes(-10))
    refund(shop, "failed", "15", at=minutes(-10))
    assert (payments()[0][2], owed()) == (0, [("refund_failed", 1500)])


def test_a_refund_that_failed_at_once_leaves_another_refund_counted(shop):
    load(order(status="fulfilled", payments=[payment(refunded="20", at=minutes(-20))]))
    refund(shop, "failed", "10", at=minutes(0))
    assert payments()[0][2] == 2000


def test_a_total_dated_after_a_bounce_counts(shop):
    shop.order(), shop.pay(at=minutes(-20)), run("fulfillment")
    refund(shop, "succeeded", "10", at=minutes(-10)), refund(shop, "failed", "10", at=minutes(-8))
    shop.pay(refunded="40", at=minutes(-2))
    assert payments()[0][2] == 4000


@pytest.mark.parametrize("code", [401, 503])
def test_an_order_that_waits_out_an_outage_does_not_ship_after_a_return(
    shop, sandbox, travel, code
):
    sandbox.pay(), shop.order(), shop.pay(at=minutes(-5))
    sandbox.tell(fault="answer", path="/fulfillment", status=code, times=1)
    run("fulfillment")
    sandbox.pay("failed"), shop.pay(status="failed", at=minutes(0))
    for _ in range(3):
        travel(minutes=20), run_all()
    assert sandbox.delivered == []


def test_an_intent_that_was_declined_on_one_order_can_pay_the_next(shop):
    shop.order(), shop.pay(status="failed", provider_ref="pi_1"), shop.post("/orders/o1/void")
    shop.order("o2")
    body = {"ref": "p2", "status": "succeeded", "amount": "40.00", "provider_ref": "pi_1"}
    answer = shop.send("/orders/o2/payments", body)
    run_all()
    assert (answer.status_code, status("o2"), kinds()) == (200, "fulfilled", [])
