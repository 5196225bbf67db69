"""No more is taken from a buyer than is owed."""

from datetime import timedelta

import pytest

from tests.support.product import load, run, run_all, tune
from tests.support.records.commerce import billed_order, order, payment, payments, status, stock
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite


def authorized(sandbox, total, *others):
    sandbox.pay("authorized", "100.00")
    held = payment("authorized", "100.00")
    load(stock(), order(status="fulfilled", total=total, payments=[held, *others]))


def test_only_what_is_owed_is_captured(sandbox):
    authorized(sandbox, "80.00"), run_all()
    assert (sandbox.amounts("charges"), payments()) == (["80.00"], [("succeeded", 8000, 0)])
    assert kinds() == []


def test_other_payments_lower_what_is_captured(sandbox):
    authorized(sandbox, "100.00", payment(amount="30", ref="p2")), run_all()
    assert sandbox.amounts("charges") == ["70.00"]


def test_an_accounting_that_takes_it_all_leaves_a_refund_due(sandbox):
    authorized(sandbox, "80.00")
    sandbox.tell(fault="answer", change={"amount": "100.00"}, times=1), run()
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_due", 2000)]


def test_a_partial_capture_at_the_provider_is_accepted_and_the_rest_is_shown(sandbox):
    authorized(sandbox, "100.00"), sandbox.pay("succeeded", "60.00"), run()
    assert payments() == [("succeeded", 6000, 0)]
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("payment_lost", 4000)]


def test_a_person_decides_if_other_money_has_gone_back(sandbox):
    authorized(sandbox, "100.00", payment(amount="30", ref="p2", refunded="10")), run()
    assert (sandbox.amounts("charges"), kinds()) == ([], ["record_failed"])


def test_an_unanswered_capture_is_not_repeated_for_more_than_is_owed_by_then(api, sandbox, travel):
    authorized(sandbox, "100.00")
    sandbox.tell(fault="down", times=1), run()
    api.pay(ref="p2", amount="30")
    for _ in range(3):
        travel(minutes=2), run()
    assert sandbox.amounts("charges") == ["70.00"]


def test_a_paid_order_leaves_no_other_payment_open(shop, sandbox):
    sandbox.pay("pending", ref="first"), shop.order(), shop.pay(ref="first", status="pending")
    shop.pay(), run_all()
    assert [each[0] for each in payments()] == ["cancelled", "succeeded"]


def test_a_pending_payment_is_not_cancelled_while_the_voids_grace_period_runs(sandbox, travel):
    tune("checkout.void_elapsed_orders", after=timedelta(hours=24))
    sandbox.pay("pending"), load(stock(), order(due=-60, payments=[payment("pending")])), run()
    assert payments()[0][0] == "pending"
    travel(hours=23), run(), run()
    assert (payments()[0][0], status()) == ("cancelled", "void")


def test_the_invoice_of_a_void_order_is_voided(api, sandbox):
    load(stock(), billed_order()), run(), api.post("/orders/o1/void"), run()
    assert ([each.get("status") for each in sandbox.books.invoices], kinds()) == (["void"], [])


@pytest.mark.parametrize("code", [404, 422, 501])
def test_if_accounting_cannot_void_it_a_person_does(api, sandbox, code):
    sandbox.tell(fault="answer", status=code, path="/accounting/invoices/void")
    load(stock(), billed_order()), run(), api.post("/orders/o1/void"), run()
    assert kinds() == ["invoice_outstanding"]
