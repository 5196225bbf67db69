"""An exception closes with the action that settles it, whichever record it is about."""

import pytest

from commerce.models import Cart, Hold, Order, Payment, Stock
from sweeps.models import Backoff
from tests.support.product import act, load, run
from tests.support.records.commerce import billed_order, item, minutes, order, payment, stock
from tests.support.records.tickets import kinds

LONG_AGO = -10 * 1440


@pytest.fixture
def operator(sign_in):
    return sign_in("operator")


def test_voiding_an_order_closes_the_exception_of_its_hold_and_of_no_other(operator):
    leased = {"lines": [item("LEASED")], "due": 60}
    load(stock("LEASED", supplier="Kiln"), order(**leased), order("o2", **leased))
    Hold.objects.update(created_at=minutes(-60))
    run("reconciler")
    assert kinds() == ["hold_stranded"] * 2
    act(operator, Order.objects.get(ref="o1"), "Void")
    assert kinds() == ["hold_stranded"]


def test_voiding_an_order_closes_the_exception_of_its_bill(operator, sandbox):
    load(stock(), billed_order("o1", (LONG_AGO, "40.00")))
    run("reconciler")
    assert kinds() == ["approval_needed"]
    act(operator, Order.objects.get(), "Void")
    assert kinds() == []


def test_a_payments_outcome_closes_the_exception_of_its_order(operator):
    old = {"created_at": minutes(LONG_AGO), "pay_by": None}
    load(stock(), order(**old, payments=[payment("failed")]))
    run("reconciler")
    assert kinds() == ["order_stalled"]
    act(operator, Payment.objects.get(), "Record the outcome", status="succeeded", amount="40")
    assert kinds() == []


def test_only_asking_about_a_payment_does_not_settle_its_orders_approval(operator, sandbox):
    load(stock(), order(created_at=minutes(LONG_AGO), payments=[payment(at=minutes(LONG_AGO))]))
    run("reconciler")
    act(operator, Payment.objects.get(), "Look up the payment now")
    assert kinds() == ["approval_needed"]


def test_a_recount_from_a_cart_closes_the_stocks_exception_but_not_the_carts(parked, operator):
    run("reconciler")
    assert sorted(kinds()) == ["record_failed", "stock_drift"]
    act(operator, Cart.objects.get(), "Recount reserved stock")
    assert (kinds(), Stock.objects.get().reserved) == (["record_failed"], 3)


def test_a_failed_record_that_is_no_longer_due_is_neither_flagged_nor_parked(parked, operator):
    act(operator, Cart.objects.get(), "Extend the deadline", until=minutes(30))
    assert (kinds(), Backoff.objects.count()) == ([], 0)
