"""Leases from suppliers, and the obligations that wait for them."""

import pytest

from commerce.models import Hold, Order, OrderLine
from tests.support.product import act, counts, load, run, run_all, serve
from tests.support.records.commerce import counters, order, paid_order, payment, status, stock
from tests.support.records.tickets import kinds, open_exceptions

CONFIRM, EVALUATE = "confirm_placed_leases", "evaluate_stale_obligations"


@pytest.fixture(autouse=True)
def leased_stock():
    load(stock(supplier="north"))


def leases(sandbox):
    return [each["status"] for each in sandbox.books.leases.values()]


def obligation():
    return OrderLine.objects.get().obligation


def test_a_paid_order_waits_for_its_lease(sandbox):
    load(paid_order())
    run("fulfillment")
    assert (obligation(), sandbox.delivered) == ("blocked", [])
    assert counts(run()[CONFIRM]) == {"due": 1, "done": 1}
    assert (obligation(), leases(sandbox)) == ("ready", ["confirmed"])
    run_all()
    assert (obligation(), sandbox.delivered, len(sandbox.keys("/confirm"))) == (
        "fulfilled",
        ["o1"],
        1,
    )


def test_an_undecided_lease_is_asked_for_under_one_key_and_watched(sandbox, travel):
    load(paid_order())
    sandbox.tell(fault="answer", path="/supplier", change={"status": "pending"}, times=2)
    run_all(2)
    assert (status(), kinds()) == ("pending", ["hold_stranded"])
    travel(days=2)
    run_all()
    assert (status(), kinds(), len(set(sandbox.keys("/confirm")))) == ("fulfilled", [], 1)


@pytest.mark.parametrize(
    "fault",
    [
        {"fault": "refuse", "body": "Sold out."},
        {"fault": "answer", "body": '{"status": "refused", "reason": "Sold out."}'},
    ],
)
def test_a_refused_lease_needs_attention_and_retry_asks_afresh(sandbox, sign_in, fault):
    load(paid_order())
    sandbox.tell(**fault, times=1)
    run_all(2)
    [refusal] = open_exceptions()
    assert (status(), refusal.kind) == ("needs_attention", "lease_refused")
    assert "Sold out." in refusal.message
    sign_in("operator").post(f"{refusal.get_absolute_url()}retry/")
    serve(), serve("fulfillment")
    assert (status(), kinds(), len(set(sandbox.keys("/confirm")))) == ("fulfilled", [], 2)


def test_a_void_returns_the_lease_even_if_its_confirmation_was_lost(sandbox, travel):
    load(order())
    sandbox.tell(fault="lose_reply", times=1)
    run()
    travel(minutes=2)
    run(), run()
    assert (status(), leases(sandbox), counters()) == ("void", ["released"], (10, 0))
    assert (Hold.objects.get().lease, kinds()) == ("returned", ["window_expired"])


def test_with_no_supplier_configured_a_person_confirms_it(sign_in):
    load(paid_order())
    run_all()
    assert kinds() == ["hold_stranded"]
    act(sign_in("operator"), Hold.objects.get(), "Confirm the lease")
    run_all()
    assert (status(), kinds()) == ("fulfilled", [])


def test_an_obligation_follows_its_orders_payments(sandbox, sign_in):
    load(order(due=60))
    run()
    assert (obligation(), counts(run()[EVALUATE])) == ("blocked", {})
    load(order(payments=[payment()]))
    assert (counts(run()[EVALUATE]), obligation()) == ({"due": 1, "done": 1}, "ready")
    act(sign_in(), Order.objects.get(), "Void")
    assert obligation() == "cancelled"
