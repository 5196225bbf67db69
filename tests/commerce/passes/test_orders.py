import pytest
from django.utils import timezone

from commerce import actions
from commerce.facts.reports import PaymentReport
from commerce.models import Order, OrderLine, Payment, Stock
from sweeps import Context
from sweeps.db import scope
from sweeps.models import Event
from tests.support.product import counts, load, run, try_import
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    minutes,
    order,
    payment,
    status,
    stock,
    voucher,
)
from tests.support.records.tickets import kinds, open_exceptions

VOID = "void_elapsed_orders"
DEPOSIT = {"terms": "deposit", "deposit": "10.00"}


def test_an_unpaid_order_is_voided_with_who_and_why():
    load(stock(), order(lines=[item(quantity=4)]))
    assert counts(run()[VOID]) == {"due": 1, "done": 1}
    voided = Order.objects.get()
    assert (voided.status, voided.voided_by, voided.void_reason) == (
        "void",
        "system",
        "window_expired",
    )
    assert (counters(), OrderLine.objects.get().obligation) == ((10, 0), "cancelled")
    [notice] = open_exceptions()
    assert (notice.kind, notice.severity, notice.record_ref) == ("window_expired", "info", "o1")
    assert counts(run()[VOID]) == {}
    assert Event.objects.filter(kind="order.voided").count() == 1
    assert_stock_is_conserved()


VOIDED = {
    "initiated": {"status": "initiated"},
    "a failed payment": {"payments": [payment("failed")]},
    "a cancelled payment": {"payments": [payment("cancelled")]},
    "a cent short": {"payments": [payment(amount="39.99")]},
    "a cent short of the deposit": {**DEPOSIT, "payments": [payment(amount="9.99")]},
    "a deposit on pay-now terms": {"deposit": "10.00", "payments": [payment(amount="10.00")]},
    "deposit terms that name no deposit": {"terms": "deposit"},
    "two lines and half the money": {"lines": [item(), item()], "payments": [payment(amount="20")]},
}
KEPT = {
    "not yet due": {"due": 1},
    "no deadline": {"pay_by": None},
    "on account": {"terms": "on_account"},
    "free": {"total": "0"},
    "needs attention": {"status": "needs_attention"},
    "fulfilled": {"status": "fulfilled"},
    "paid": {"payments": [payment()]},
    "paid in parts": {"payments": [payment(amount="15"), payment("authorized", "25", "p2")]},
    "authorized in full, not captured": {"payments": [payment("authorized")]},
    "paid, then refunded": {"payments": [payment(refunded="40.00")]},
    "the deposit is in": {**DEPOSIT, "payments": [payment(amount="10.00")]},
    "the buyer is at the gateway": {"payments": [payment("pending")]},
    "the gateway never answered": {"payments": [payment("uncertain")]},
}


@pytest.mark.parametrize("case", VOIDED)
def test_an_overdue_order_is_voided(case):
    load(stock(), order(**VOIDED[case]))
    run()
    assert (status(), counters()) == ("void", (10, 0))


@pytest.mark.parametrize("case", KEPT)
def test_an_order_is_not_voided(case):
    load(stock(), order(**KEPT[case]))
    before = status(), counters()
    assert counts(run()[VOID]) == {}
    assert (status(), counters()) == before


@pytest.mark.parametrize(
    ("paid", "owed"),
    [
        (payment(amount="15.00"), 1500),
        (payment(amount="15.00", refunded="5.00"), 1000),
        (payment(amount="15.00", refunded="15.00"), None),
        (payment("authorized", "15.00"), None),
    ],
)
def test_money_that_succeeded_on_a_voided_order_is_a_refund_due(paid, owed):
    load(stock(), order(payments=[paid]))
    run()
    refunds = [exception.payload for exception in open_exceptions(kind="refund_due")]
    assert refunds == ([{"amount": owed, "currency": "USD"}] if owed else [])


@pytest.mark.parametrize("state", ["succeeded", "pending"])
def test_a_payment_that_commits_between_selection_and_write_keeps_the_order(meanwhile, state):
    load(stock(), order())
    row = Order.objects.get()

    def pay():
        paid = PaymentReport(ref="p1", status=state, amount=4000, at=row.pay_by)
        with scope.within(row.workspace_id):
            actions.payments.report_payments({row: [paid]}, Context(timezone.now()))

    meanwhile(pay)
    assert counts(run()[VOID]) == {"due": 1, "skipped": 1}
    assert (status(), counters()) == ("pending", (10, 1))


def test_a_bad_neighbour_does_not_stop_the_voiding():
    load(stock(), stock("RARE"), order("bad", lines=[item("RARE", 3)]), order("good"))
    Stock.objects.filter(sku="RARE").update(reserved=1)
    assert counts(run()[VOID]) == {"due": 2, "done": 1, "failed": 1}
    assert (status("bad"), status("good")) == ("pending", "void")
    assert kinds() == ["record_failed", "window_expired"]


@pytest.mark.parametrize(("count", "voided"), [(200, 200), (201, 0)])
def test_voiding_is_braked_above_200(count, voided):
    load(*(order(f"o{n}", lines=[]) for n in range(count)))
    assert run()[VOID].done == voided


def test_a_late_payment_revives_the_order_with_new_holds():
    load(stock(), voucher("A"), order(lines=[item(), item("GIFT")]))
    run()
    load(order(payments=[payment()]))
    run()
    assert (status(), counters(), counters("GIFT"), kinds()) == ("pending", (10, 1), (1, 1), [])
    assert {line.obligation for line in OrderLine.objects.all()} == {"ready"}
    assert_stock_is_conserved()


def test_a_late_payment_for_resold_stock_is_recorded_as_one_refund_due_with_no_oversell():
    load(stock("PEN"), stock(on_hand=1), order(lines=[item("PEN"), item()]))
    run()
    load(cart("next buyer", expires=30))
    late = order(payments=[payment()])
    load(late), load(late)
    assert (status(), Payment.objects.get().status) == ("void", "succeeded")
    assert (counters(), counters("PEN")) == ((1, 1), (10, 0))
    assert kinds() == ["refund_due", "window_expired"]
    assert_stock_is_conserved()


def test_a_late_payment_that_falls_short_is_owed_back_until_the_rest_comes():
    load(stock(), order())
    run()
    load(order(payments=[payment(amount="10")]))
    load(order(payments=[payment(amount="5", ref="p2")]))
    assert (status(), open_exceptions(kind="refund_due")[0].payload["amount"]) == ("void", 1500)
    load(order(payments=[payment(amount="25", ref="p3")]))
    assert (status(), kinds()) == ("pending", [])


def test_an_order_that_the_shop_voided_is_not_revived():
    load(stock(), order(status="void"))
    load(order(status="void", payments=[payment()]))
    assert (status(), kinds()) == ("void", ["refund_due"])


def test_an_overpayment_is_a_refund_due_until_it_is_refunded():
    load(stock(), order(status="initiated", due=30))
    load(order(payments=[payment(amount="50.00")]))
    assert (status(), open_exceptions()[0].payload["amount"]) == ("pending", 1000)
    load(order(payments=[payment(amount="50.00", refunded="10.00")]))
    assert kinds() == []


def test_a_refund_that_a_person_resolved_is_not_raised_again_by_the_same_file(sign_in):
    records = stock(), order(status="void", payments=[payment()])
    load(*records)
    sign_in().post(f"/exceptions/{open_exceptions()[0].pk}/resolve/", {"note": "Refunded by hand"})
    load(*records), run()
    assert kinds() == []


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("pending", "uncertain", "uncertain"),
        ("uncertain", "pending", "uncertain"),
        ("uncertain", "failed", "failed"),
        ("authorized", "pending", "authorized"),
        ("authorized", "cancelled", "cancelled"),
        ("failed", "succeeded", "succeeded"),
        ("cancelled", "succeeded", "succeeded"),
        ("failed", "pending", "failed"),
        ("succeeded", "failed", "succeeded"),
        ("succeeded", "authorized", "succeeded"),
    ],
)
def test_reports_with_one_time_only_move_a_payment_forward(first, second, kept):
    at = minutes(-5)
    load(stock(), order(payments=[payment(first, at=at)]))
    load(order(payments=[payment(second, at=at)]))
    assert Payment.objects.get().status == kept


def test_a_report_that_contradicts_a_recorded_refund_is_an_error_on_its_line():
    load(stock(), order(payments=[payment("authorized", refunded="30.00")]))
    ended = try_import([order(payments=[payment(amount="20.00")])])
    assert "input:1: payments: Payment 'p1' cannot be for less than" in ended.error
