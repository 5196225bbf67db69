"""What we owe stays visible until it is paid or written off."""

from datetime import timedelta

import pytest
from django.utils import timezone

from commerce.models import Order
from sweeps.models import Event, SweepException
from tests.support.product import load, run, run_all
from tests.support.records.commerce import adjustment, minutes, order, payment, payments, stock
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite


def report(shop, outcome, amount="30.00", ref="r1", **more):
    named = {"ref": ref, "payment": "p1", "amount": amount, "status": outcome}
    return shop.post("/orders/o1/refunds", **named, **more)


def owed():
    return [(each.kind, each.stake) for each in open_exceptions()]


@pytest.fixture
def sold(shop):
    shop.order(), shop.pay(), run("fulfillment")


def test_a_refund_that_fails_later_is_owed_again(shop, sold):
    report(shop, "succeeded")
    assert report(shop, "failed")["refund_due"] == "30.00"
    assert (payments(), owed()) == ([("succeeded", 4000, 0)], [("refund_failed", 3000)])


def test_a_smaller_refund_does_not_end_the_debt(shop, sold):
    report(shop, "succeeded"), report(shop, "failed"), report(shop, "succeeded", "1.00", "r2")
    assert owed() == [("refund_failed", 2900)]
    report(shop, "succeeded", "29.00", "r3")
    assert owed() == []


def test_a_second_try_that_fails_too_is_not_a_second_debt(shop, sold):
    report(shop, "failed"), report(shop, "failed", ref="r2")
    assert owed() == [("refund_failed", 3000)]
    assert SweepException.objects.filter(kind="refund_failed").count() == 2


def test_two_refunds_that_come_back_are_both_owed(shop, sold):
    for outcome in ("succeeded", "failed"):
        report(shop, outcome, "10.00"), report(shop, outcome, "5.00", "r2")
    assert owed() == [("refund_failed", 1500)]


@pytest.mark.parametrize("dated", [True, False])
def test_the_old_news_of_its_success_does_not_undo_a_bounce(shop, sold, dated):
    success = {"at": minutes(-5)} if dated else {}
    (
        report(shop, "succeeded", **success),
        report(shop, "failed"),
        report(shop, "succeeded", **success),
    )
    shop.pay(refunded="30.00", **success)
    assert (payments()[0][2], owed()) == (0, [("refund_failed", 3000)])


def test_the_two_reports_of_a_bounce_may_swap_places(shop, sold):
    report(shop, "failed", at=minutes(-1)), report(shop, "succeeded", at=minutes(-5))
    assert (payments()[0][2], owed()) == (0, [("refund_failed", 3000)])


def test_an_order_is_not_sent_because_its_refund_failed(shop, sandbox):
    sandbox.pay()
    shop.order(), shop.pay(), report(shop, "succeeded", "40"), report(shop, "failed", "40")
    run_all()
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled", "refund_failed"])


def test_resolving_a_debt_through_the_api_writes_it_off(shop):
    shop.order(), shop.pay(), shop.post("/orders/o1/void")
    shop.post(f"/exceptions/{open_exceptions()[0].pk}/resolve", reason="The buyer has gone.")
    event = Event.objects.get(kind="order.written_off")
    assert (event.payload["amount"], event.reason) == (4000, "The buyer has gone.")
    assert shop.read("/orders/o1")["written_off"] == "40.00"
    assert (shop.pay(provider_ref="x")["refund_due"], kinds()) == ("0.00", [])


def test_a_write_off_hides_no_later_debt(shop, click):
    shop.order(), shop.pay(), shop.post("/orders/o1/void"), click("Write off", amount="40")
    assert (shop.pay(ref="p2", amount="7")["refund_due"], owed()) == ("7.00", [("refund_due", 700)])


def test_money_that_is_both_due_and_failed_is_written_off_once(shop, click):
    shop.order(), shop.pay(), shop.post("/orders/o1/void"), report(shop, "failed", "40")
    assert kinds() == ["refund_due", "refund_failed"]
    assert "Less than that" in click("Write off", amount="41")
    click("Write off", amount="40")
    assert (kinds(), Order.objects.get().written_off) == ([], 4000)


def test_a_debt_that_is_paid_after_all_is_no_longer_written_off(shop, click):
    shop.order(), shop.pay(), shop.post("/orders/o1/void"), click("Write off", amount="40")
    report(shop, "succeeded", "40")
    assert Order.objects.get().written_off == 0


@pytest.mark.parametrize(("paid", "left"), [("1.00", ["refund_failed"]), ("30.00", [])])
def test_an_imported_history_owes_what_no_later_refund_paid(paid, left):
    refunds = [adjustment("30", status="failed"), adjustment(paid, "r2", status="succeeded")]
    load(stock(), order(status="fulfilled", payments=[payment()], adjustments=refunds))
    assert kinds() == left


def test_with_no_accounting_a_refund_left_in_progress_is_reported(travel):
    load(stock(), order(status="fulfilled", payments=[payment()], adjustments=[adjustment()]))
    travel(days=1), run("reconciler")
    assert kinds() == ["refund_unresolved"]


@pytest.mark.parametrize(("later", "refunded"), [(0, 1500), (1, 0)])
def test_a_lower_total_is_a_bounce_only_if_it_is_dated_later(later, refunded):
    at = timezone.now() - timedelta(minutes=5)
    for total, when in (("15", at), ("0", at + timedelta(minutes=later))):
        paid = payment(refunded=total, at=when.isoformat())
        load(stock(), order(status="fulfilled", payments=[paid]))
    assert (payments()[0][2], kinds()) == (refunded, ["refund_failed"] * later)
