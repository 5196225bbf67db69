"""What an order's page says when its money comes back, is disputed or changes size."""

import pytest
from django.utils.html import strip_tags

from commerce.models import Order
from tests.support.product import act, load, run, serve
from tests.support.records.commerce import adjustment, item, minutes, order, payment, status, stock

pytestmark = pytest.mark.sqlite

LONG_AGO = minutes(-600 * 24 * 60)
RETURNED = payment("failed", returned_at=minutes(-5))
BOUNCED = {"payments": [payment()], "adjustments": [adjustment(status="failed")]}


@pytest.fixture
def operator(sign_in):
    load(stock())
    return sign_in("operator")


def page(client):
    return client.get(Order.objects.get(ref="o1").get_absolute_url())


def words(client):
    return " ".join(strip_tags(page(client).text).split())


def paid(**more):
    return {"payments": [payment(**more)]}


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (paid(dispute="inquiry"), "The buyer's bank is asking about the payment of $40.00."),
        (paid(dispute="open"), "The payment of $40.00 is disputed."),
        (paid(dispute="lost"), "The dispute of the payment of $40.00 was lost."),
        (paid(dispute="won"), "The order is ready to be sent."),
        ({"payments": [RETURNED]}, "The bank has returned the payment of $40.00."),
        (paid(doubt="Two reports differ."), "A payment is being checked."),
        (paid(refunded="15.00"), "The order was paid, and then $15.00 was refunded."),
        (paid(amount="30.00", refunded="5.00") | {"pay_by": None}, "$15.00 is left to pay."),
        (BOUNCED, "A refund of $10.00 failed, and is still owed."),
        (paid(at=LONG_AGO) | {"created_at": LONG_AGO}, "The order waits for approval."),
    ],
)
def test_an_undelivered_order_says_what_it_waits_for(operator, parts, reason):
    load(order(due=60, **parts))
    assert page(operator).context["standing"].now == reason


@pytest.mark.parametrize(
    ("parts", "ending"),
    [
        (paid(dispute="open"), ", but the payment of $40.00 is disputed."),
        (paid(dispute="lost"), ", but the dispute of the payment of $40.00 was lost."),
        (paid(dispute="won"), "."),
        ({"payments": [RETURNED]}, ", but the bank has returned the payment of $40.00."),
        ({"payments": [RETURNED, payment(ref="p2")]}, "."),
        (BOUNCED, ". The buyer is owed $10.00."),
        (paid(refunded="15.00"), "."),
        ({"terms": "on_account"}, ", and $40.00 is left to pay."),
    ],
)
def test_a_delivered_order_says_what_is_wrong_with_its_money(operator, parts, ending):
    load(order(status="fulfilled", **parts))
    assert page(operator).context["standing"].now == f"The order has been fulfilled{ending}"


@pytest.mark.parametrize(
    ("facts", "row"),
    [
        ({"dispute": "inquiry"}, "Inquiry $40.00"),
        ({"dispute": "lost"}, "Disputed $40.00, of which $40.00 charged back The dispute is lost"),
        ({"dispute": "won"}, "Succeeded $40.00 The dispute is won"),
        ({"doubt": "Two reports differ."}, "In doubt $40.00 Two reports differ."),
        ({"status": "duplicate"}, "Duplicate $40.00 It repeats another payment"),
        (RETURNED, "Returned $40.00 It had succeeded"),
    ],
)
def test_a_payment_shows_as_succeeded_only_while_its_money_counts(operator, facts, row):
    load(order(**paid(**facts)))
    assert f"Payments {row}" in words(operator)


def test_the_routine_reading_of_a_payment_is_listed_but_not_what_happens_next(operator, sandbox):
    load(order(status="fulfilled", **paid()))
    assert "The order has been fulfilled. Total$40.00" in (shown := words(operator))
    assert "Reread settled payments for payment p1" in shown


def test_an_order_that_was_cut_short_is_sent_as_it_is(operator, sandbox):
    load(order(due=60, **paid(refunded="15.00")))
    assert 'value="Send it as it is"' in page(operator).text
    act(operator, Order.objects.get(), "Send it as it is")
    serve("fulfillment")
    assert (sandbox.delivered, "Shortfall accepted$15.00" in words(operator)) == (["o1"], True)


def test_an_amended_order_shows_what_was_dropped_and_what_is_owed(operator):
    load(order(lines=[item(quantity=2)], **paid()))
    load(order(total="20.00", **paid()), flags=["--update"])
    run("fulfillment")
    shown = words(operator)
    assert (status(), "The buyer is owed $20.00." in shown) == ("fulfilled", True)
    assert "2 × MUG No longer wanted" in shown  # noqa: RUF001
    assert "total $40.00 → $20.00" in shown.lower()
