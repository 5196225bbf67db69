"""`recover_billing`. Charges are counted in the sandbox's books."""

import pytest

from commerce.models import Bill, Order, Payment
from sweeps.models import Event, Operation
from tests.support.product import act, counts, load, run, run_all, serve
from tests.support.records.commerce import (
    billed_order,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

BILL = "recover_billing"
CHARGE = "/accounting/payments/charge"


@pytest.fixture(autouse=True)
def shelf():
    load(stock())


def balance():
    return Order.objects.get().balance


def test_an_invoice_is_sent_once_for_what_is_still_owed(sandbox):
    load(billed_order(payments=[payment(amount="15.00")]))
    sandbox.pay(amount="15.00")
    run_all(3)
    assert (sandbox.amounts("invoices"), balance(), kinds()) == (["25.00"], 2500, [])


@pytest.mark.parametrize(
    "reason", [{"billed": False}, {"status": "void"}, {"payments": [payment()]}]
)
def test_an_order_that_is_unbilled_void_or_paid_gets_no_bill(sandbox, reason):
    load(billed_order("o1", (-1, "40.00"), **reason))
    assert counts(run()[BILL]) == {}
    assert sandbox.books.charges == []


def test_installments_are_charged_as_they_fall_due_and_then_the_order_goes(sandbox, travel):
    load(billed_order("o1", (-1, "15.00"), (600, "25.00")))
    run_all(2)
    assert (sandbox.amounts("charges"), status(), balance()) == (["15.00"], "pending", 2500)
    travel(minutes=600)
    run_all(2)
    assert (sandbox.amounts("charges"), status(), balance()) == (["15.00", "25.00"], "fulfilled", 0)
    assert (Order.objects.get().balance_due_at, kinds()) == (None, [])


def test_an_installment_never_charges_more_than_is_owed(sandbox):
    load(billed_order("o1", (-1, "40.00"), payments=[payment(amount="30.00")]))
    run()
    assert sandbox.amounts("charges") == ["10.00"]


def test_a_charge_that_needs_confirming_moves_money_once(sandbox, travel):
    load(billed_order("o1", (-1, "40.00"), billing_account="two-step"))
    sandbox.tell(fault="lose_reply", path="/accounting/payments/confirm", times=1)
    for _ in range(3):
        run_all()
        travel(minutes=2)
    assert (sandbox.amounts("charges"), status(), kinds()) == (["40.00"], "fulfilled", [])


def test_no_new_charge_is_made_while_an_earlier_one_is_unknown(sandbox, travel):
    load(billed_order("o1", (-2, "15.00"), (-1, "25.00")))
    sandbox.tell(fault="lose_reply", path=CHARGE, times=1)
    sandbox.tell(fault="down", path="/accounting/payments/find")
    for _ in range(3):
        run()
        travel(minutes=5)
    assert (sandbox.amounts("charges"), payments()) == (["15.00"], [("uncertain", 1500, 0)])
    sandbox.recover()
    travel(minutes=30)
    run(), run()
    assert sandbox.amounts("charges") == ["15.00", "25.00"]


def test_a_charge_that_never_arrived_goes_again_under_its_key(sandbox, travel):
    load(billed_order("o1", (-1, "40.00")))
    sandbox.tell(fault="down", path=CHARGE, times=1)
    run()
    travel(minutes=5)
    run()
    first, second = sandbox.keys(CHARGE)
    assert (first, sandbox.amounts("charges")) == (second, ["40.00"])


@pytest.mark.parametrize(("installments", "book"), [([(-1, "40.00")], "charges"), ([], "invoices")])
def test_after_the_key_is_forgotten_the_first_try_is_looked_up(sandbox, travel, installments, book):
    load(billed_order("o1", *installments))
    sandbox.tell(fault="lose_reply", times=1)
    run()
    travel(hours=25)
    sandbox.forget_keys()
    run(), run()
    assert (sandbox.amounts(book), Bill.objects.get().status) == (["40.00"], "accepted")
    assert not Operation.objects.unfinished().exists()


def test_if_the_lookup_then_finds_nothing_a_person_decides(sandbox, travel):
    load(billed_order("o1", (-1, "40.00")))
    sandbox.tell(fault="down", times=1)
    run()
    travel(hours=25)
    run(), run()
    [parked] = open_exceptions(parked=True)
    assert "may have forgotten its key" in parked.message
    assert (len(sandbox.keys(CHARGE)), sandbox.books.charges) == (1, [])


def test_an_imported_key_from_two_days_ago_is_not_sent_blind(sandbox):
    old = {"due_at": minutes(-3000), "amount": "40.00", "key": "the-shops-own"}
    load(billed_order(installments=[old]))
    run()
    assert (sandbox.keys(CHARGE), len(open_exceptions(parked=True))) == ([], 1)


def test_a_decline_is_tried_on_three_days_under_new_keys_and_then_left(sandbox, travel, sign_in):
    load(billed_order("o1", (-1, "40.00"), billing_account="declines"))
    for _ in range(5):
        run(), run()
        travel(days=1)
    assert len(sandbox.keys(CHARGE)) == len(set(sandbox.keys(CHARGE))) == 3
    [failure] = open_exceptions(kind="billing_failed")
    assert "The card was declined. It will not be tried again." in failure.message

    Order.objects.update(billing_account="cus_2")
    act(sign_in("operator"), Order.objects.get(), "Bill again")
    serve()
    assert (sandbox.amounts("charges"), kinds()) == (["40.00"], [])


def test_a_refused_invoice_says_why_and_stops_no_other(sandbox):
    load(billed_order("bad"), billed_order("good"))
    sandbox.tell(fault="refuse", order="bad", body="No such customer.")
    run()
    [failure] = open_exceptions()
    assert (failure.kind, failure.record_ref) == ("billing_failed", "bad")
    assert "No such customer." in failure.message
    assert [each["order"] for each in sandbox.books.invoices] == ["good"]


def test_voiding_an_invoiced_order_says_that_the_invoice_still_stands(sandbox, sign_in):
    load(billed_order())
    run()
    act(sign_in(), Order.objects.get(), "Void")
    assert kinds() == ["invoice_outstanding"]


@pytest.mark.parametrize("account", ["cus_1", "two-step"])
@pytest.mark.parametrize(("by_card", "charged"), [("40.00", []), ("30.00", ["10.00"])])
def test_a_charge_that_other_money_overtook_is_cancelled_and_not_repeated(
    sandbox, travel, account, by_card, charged
):
    record = billed_order("o1", (-1, "40.00"), billing_account=account)
    load(record)
    step = CHARGE if account == "cus_1" else "/accounting/payments/confirm"
    sandbox.tell(fault="down", path=step, times=1)
    run()
    sandbox.pay(amount=by_card)
    load(record | {"payments": [payment(amount=by_card)]})
    travel(minutes=2)
    run_all(3)
    assert (sandbox.amounts("charges"), status(), kinds()) == (charged, "fulfilled", [])


def test_a_charge_recorded_as_failed_that_had_succeeded_is_not_made_again(sandbox, travel, sign_in):
    load(billed_order("o1", (-1, "15.00"), (50_000, "25.00")))
    sandbox.tell(fault="lose_reply", path=CHARGE, times=1)
    run()
    act(sign_in(), Payment.objects.get(), "Record the outcome", status="failed", amount="15")
    for _ in range(2):
        travel(days=1)
        run_all()
    assert (sandbox.amounts("charges"), kinds()) == (["15.00"], [])


def test_a_bill_refused_for_good_is_in_sight_even_with_no_exception_of_its_own(sandbox):
    load(billed_order(installments=[{"due_at": minutes(-1), "amount": "40", "status": "refused"}]))
    run_all()
    assert ["refused for good" in each.message for each in open_exceptions()] == [True]


def test_a_charge_cancelled_while_it_waited_for_the_service_is_followed_by_the_rest(
    sandbox, travel
):
    record = billed_order("o1", (-1, "40.00"))
    load(record)
    sandbox.tell(fault="down", retry_after="600", times=1)
    run()
    sandbox.pay(amount="30.00")
    load(record | {"payments": [payment(amount="30.00")]})
    for _ in range(3):
        travel(minutes=6)
        run_all()
    assert (sandbox.amounts("charges"), status(), kinds()) == (["10.00"], "fulfilled", [])


@pytest.mark.parametrize("more", [{}, {"refusals": 1}])
def test_an_overdue_order_imported_with_a_charge_under_way_is_looked_up_first(sandbox, more):
    sandbox.pay(ref="theirs")
    sent = [{"due_at": minutes(-10), "amount": "40", "key": "theirs", **more}]
    load(order(billed=True, installments=sent))
    run_all()
    assert (status(), sandbox.books.charges, kinds()) == ("fulfilled", [], [])
    assert not Event.objects.filter(kind="order.voided").exists()


def test_an_imported_charge_that_the_shop_also_lists_as_a_payment_is_counted_once(sandbox):
    theirs = {"provider_ref": sandbox.pay(amount="20.00")["id"]}
    halves = [{"due_at": minutes(due), "amount": "20"} for due in (-10, 600)]
    halves[0] |= {"key": "theirs", **theirs}
    load(billed_order(installments=halves, payments=[payment(amount="20", **theirs)]))
    run_all()
    assert (status(), payments(), kinds()) == ("pending", [("succeeded", 2000, 0)], [])
