"""The pages of carts, orders, stock and grants, and the actions on them."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from commerce.models import Cart, Grant, Hold, Order, Payment, Stock
from sweeps.models import Event, Workspace
from tests.support.product import ApplicationClient, act, export, load, run, run_all, serve
from tests.support.records.commerce import (
    adjustment,
    assert_stock_is_conserved,
    billed_order,
    cart,
    counters,
    grant,
    item,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds

LISTS = ["/orders/", "/carts/", "/stock/", "/grants/"]
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def pages():
    """Every list and record page of a shop whose every name is markup."""
    lines, paid = [item(MARKUP)], [payment(ref=MARKUP, provider_ref=MARKUP)]
    parts = {"payments": paid, "adjustments": [adjustment(ref=MARKUP, payment=MARKUP)]}
    load(stock(MARKUP, supplier=MARKUP), cart(MARKUP, items=lines), grant(MARKUP, holder=MARKUP))
    load(billed_order(MARKUP, lines=lines, customer=MARKUP, metadata={MARKUP: MARKUP}, **parts))
    return LISTS + [each.objects.get().get_absolute_url() for each in (Order, Cart, Stock, Grant)]


@pytest.fixture
def operator(sign_in):
    return sign_in("operator")


def listed(client, path="/orders/", **query):
    return [str(row) for row, _ in client.get(path, query).context["rows"]]


def test_users_text_stays_text(pages, operator):
    act(operator, Order.objects.get(), "Void", note=MARKUP)
    for page in pages:
        shown = operator.get(page).text
        assert ("&lt;script&gt;" in shown, MARKUP in shown) == (True, False), page


def test_a_viewer_reads_but_has_no_buttons_and_an_outsider_sees_nothing(pages, sign_in):
    viewer, outsider = sign_in("viewer"), sign_in("admin", "bolt")
    for page in pages:
        assert ApplicationClient().get(page).status_code == 302
        assert ("alert(1)" in (shown := viewer.get(page).text), "/act/" in shown) == (True, False)
        response = outsider.get(page)
        assert response.status_code == (200 if page in LISTS else 404)
        assert "alert(1)" not in response.text


def test_lists_are_filtered_and_paged(sign_in):
    load(*(order(f"o{n}", lines=[]) for n in range(51)))
    load(order("void", status="void", lines=[], customer="100% Bakery", workspace="bolt"))
    client = sign_in()
    for query in ({"show": "void"}, {"q": "0% bake"}, {"workspace": "bolt"}):
        assert listed(client, **query) == ["void"]
    assert listed(client, before=client.get("/orders/").context["older"]) == ["o1", "o0"]
    assert len(listed(client, show="nonsense", before="x", q="\0")) == 50


@pytest.mark.parametrize("path", LISTS)
def test_a_lists_queries_do_not_grow_with_its_rows(operator, path):
    def queries(names):
        for n in names:
            load(stock(n), cart(n, items=[item(n)]), grant(n), order(n, lines=[item(n)]))
        with CaptureQueriesContext(connection) as captured:
            assert len(listed(operator, path)) >= len(names)
        return len(captured)

    assert queries("a") == queries("bcd")


def test_an_orders_timeline_says_who_did_what_and_why(operator):
    load(stock(), order(due=60, payments=[payment(amount="12.50")]))
    act(operator, Order.objects.get(), "Void", note="The buyer rang")
    shown = operator.get(Order.objects.get().get_absolute_url()).text
    for fact in ("Order imported", "Order voided", "The buyer rang", operator.user.username):
        assert fact in shown
    assert re.search(r'name="order-\d+-refund-amount" value="12.50"', shown)


def test_an_action_needs_a_reason_and_a_live_workspace(operator):
    load(stock(), order())
    before = export()
    assert "Add a note" in act(operator, Order.objects.get(), "Void", note=" ")
    Workspace.objects.update(observing=True)
    assert "is observing" in act(operator, Order.objects.get(), "Void")
    assert (export()[1:], Event.objects.filter(kind="operator.acted").count()) == (before[1:], 0)


def test_a_void_by_hand_is_not_undone_by_a_late_payment(operator):
    load(stock(), order())
    act(operator, Order.objects.get(), "Void", note=Order.LAPSED)
    load(order(payments=[payment()]))
    assert (status(), counters(), kinds()) == ("void", (10, 0), ["refund_due"])
    assert "no longer applies" in act(operator, Order.objects.get(), "Void")


@pytest.mark.parametrize("model", [Order, Cart, Grant])
def test_extending_a_deadline_keeps_the_sweep_off_until_then(operator, travel, model):
    load(stock(), order(), cart(), grant())
    record, extend = model.objects.get(), "Extend the deadline"
    assert "Choose a time after" in act(operator, record, extend, until=minutes(-1))
    assert "is not a time" in act(operator, record, extend, until="soon")
    act(operator, record, extend, until=minutes(30))
    run()
    assert model.objects.get().status == record.status
    travel(minutes=30)
    run()
    assert model.objects.get().status != record.status


def test_checking_a_payment_asks_accounting_now(operator, sandbox):
    load(stock(), order(due=60, payments=[payment("pending", at=minutes(0))]))
    sandbox.pay()
    act(operator, Payment.objects.get(), "Look up the payment now")
    serve()
    assert payments() == [("succeeded", 4000, 0)]


@pytest.mark.parametrize(("outcome", "end"), [("succeeded", "fulfilled"), ("failed", "void")])
def test_without_accounting_an_operator_records_a_payments_outcome(operator, outcome, end):
    load(stock(), order(payments=[payment("uncertain")]))
    unknown = Payment.objects.get()
    assert "No Accounting is configured" in act(operator, unknown, "Look up the payment now")
    act(operator, unknown, "Record the outcome", note="Seen there", status=outcome, amount="40")
    run_all()
    assert (status(), Event.objects.get(kind="payment.reported").reason) == (end, "Seen there")


def test_releasing_a_hold_and_counting_stock_go_through_the_ledger(operator):
    load(stock(), cart(expires=60, items=[item(quantity=3)]))
    assert "3 are reserved" in act(operator, Stock.objects.get(), "Set the count", on_hand=2)
    act(operator, Hold.objects.get(), "Release the hold")
    act(operator, Stock.objects.get(), "Set the count", on_hand=2)
    assert counters() == (2, 0)
    assert_stock_is_conserved()


def test_with_the_runner_off_a_lapsed_grant_cannot_be_used(operator):
    load(grant("lapsed"), grant("valid", 60))
    lapsed, valid = Grant.objects.order_by("ref")
    assert (lapsed.status, "has lapsed" in act(operator, lapsed, "Record a use")) == (
        "active",
        True,
    )
    act(operator, valid, "Record a use")
    assert Event.objects.get(kind="grant.used").record_ref == "valid"


def test_a_refused_form_comes_back_open_with_what_was_typed(operator):
    load(stock(), order(payments=[payment("uncertain")]))
    unknown, page = Payment.objects.get(), Order.objects.get().get_absolute_url()
    typed = {"status": "succeeded", "amount": "400"}
    assert "confirm that it differs" in act(
        operator, unknown, "Record the outcome", "Seen", **typed
    )
    shown = operator.get(page).text
    assert all(each in shown for each in ("open data-refused>", 'value="400"', 'value="Seen"'))
    assert ('value="400"' in operator.get(page).text, payments()[0][0]) == (False, "uncertain")
    act(operator, unknown, "Record the outcome", differs="on", **typed)
    assert payments() == [("succeeded", 40_000, 0)]
    again = act(operator, unknown, "Record the outcome", seen="uncertain", **typed)
    assert "has changed since you opened this page" in again


def test_a_void_by_hand_cancels_what_the_buyer_could_still_pay(operator, sandbox):
    load(stock(), order(due=60, payments=[payment("pending", at=minutes(0))]))
    act(operator, Order.objects.get(), "Void")
    serve()
    assert sandbox.books.payments[0]["status"] == "cancelled"


def test_stock_that_may_have_been_delivered_cannot_be_released(operator):
    load(stock(), order(payments=[payment()], fulfillment_key="sent"))
    assert "may have been delivered" in act(operator, Hold.objects.get(), "Release the hold")
    assert counters() == (10, 1)


def test_an_unpaid_order_marked_as_delivered_stays_in_sight_until_it_is_paid(operator):
    load(stock(), order(status="needs_attention"))
    assert "until it is paid" in act(operator, Order.objects.get(), "Retry fulfillment")
    act(operator, Order.objects.get(), "Mark as delivered")
    assert (status(), kinds()) == ("fulfilled", ["payment_lost"])
    load(order(payments=[payment()]))
    assert kinds() == []


def test_a_check_that_finds_nothing_says_so(operator, sandbox):
    load(stock(), order(status="fulfilled", payments=[payment()]))
    act(operator, Payment.objects.get(), "Look up the payment now")
    serve()
    shown = operator.get(Order.objects.get().get_absolute_url()).text
    assert ("Found nothing" in shown, kinds()) == (True, ["payment_check_failed"])


def test_a_wait_is_shown_only_while_it_lasts(operator, sandbox):
    load(stock(), order(due=60, payments=[payment("pending")]))
    run()
    page = Order.objects.get().get_absolute_url()
    assert "(The provider does not know it)" in operator.get(page).text
    load(order(payments=[payment()]))
    assert "The provider does not know it" not in operator.get(page).text


def test_an_order_is_found_once_by_its_payments(operator):
    load(order(lines=[], payments=[payment(ref="card-1"), payment(ref="card-2")]))
    assert listed(operator, q="card-") == ["o1"]
