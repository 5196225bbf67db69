"""`recover_billing` and `refresh_stale_mirrors`. Charges are counted in the sandbox's books."""

import pytest

from commerce.models import Bill, Order, Payment
from sweeps.models import Operation
from tests.support.product import act, counts, load, run, run_all, serve
from tests.support.records import billed_order, minutes, order, payment, payments, status, stock
from tests.support.tickets import kinds, open_exceptions

BILL, MIRROR = "recover_billing", "refresh_stale_mirrors"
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


def test_the_mirror_finds_a_paid_invoice_within_six_hours(sandbox, travel):
    load(billed_order())
    run()
    sandbox.pay(ref="bank-transfer")
    travel(hours=5)
    assert counts(run()[MIRROR]) == {}
    travel(hours=1)
    run_all()
    assert (balance(), payments(), status()) == (0, [("succeeded", 4000, 0)], "fulfilled")


def test_a_balance_that_the_payments_do_not_explain_is_flagged_until_it_agrees(sandbox, travel):
    load(billed_order())
    sandbox.tell(fault="answer", path="/accounting/statement", change={"balance": "0"}, times=1)
    run_all()
    assert (status(), kinds()) == ("pending", ["balance_mismatch"])
    travel(hours=6)
    run()
    assert kinds() == []


@pytest.mark.parametrize(
    ("amounts", "stored", "problem"),
    [
        (["10.00", "20.00", "10.00"], [1000, 2000, 1000], None),
        (["10.00", "20.00"], [1000, 3000], "add up to $30.00, not $40.00"),
        (["20.00", "20.00"], [1000, 3000], "leaves out an installment that has been charged"),
    ],
)
def test_a_new_schedule_is_adopted_whole_or_not_at_all(sandbox, amounts, stored, problem):
    load(billed_order("o1", (-1, "10.00"), (600, "30.00")))
    sandbox.books.schedules["o1"] = [
        {"due_at": minutes(n * 600 - 1), "amount": amount} for n, amount in enumerate(amounts)
    ]
    run()
    assert list(Bill.objects.order_by("due_at").values_list("amount", flat=True)) == stored
    assert [problem in each.message for each in open_exceptions()] == [True] * bool(problem)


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


@pytest.mark.parametrize(("pays", "end"), [(True, "fulfilled"), (False, "void")])
def test_an_invoiced_order_is_voided_only_on_a_balance_read_after_its_deadline(
    sandbox, travel, pays, end
):
    load(order(due=120, billed=True))
    run_all()
    if pays:
        sandbox.pay(ref="bank-transfer")
    travel(minutes=121)
    assert run()["void_elapsed_orders"].due == 0
    run_all()
    assert status() == end


def test_a_balance_of_nothing_holds_off_the_void_even_with_no_payment_listed(sandbox):
    load(order(billed=True, invoice={"status": "accepted"}))
    sandbox.tell(fault="answer", path="/accounting/statement", change={"balance": "0"})
    run_all(2)
    assert (status(), kinds()) == ("pending", ["balance_mismatch"])


def test_with_no_accounting_an_overdue_invoice_goes_to_a_person():
    load(order(billed=True, invoice={"status": "accepted"}))
    run_all()
    assert (status(), kinds()) == ("pending", ["order_stalled"])


def test_a_payment_that_the_mirror_found_is_not_counted_again_when_the_shop_reports_it(sandbox):
    load(billed_order())
    theirs = sandbox.pay(ref="")
    run_all()
    load(billed_order(payments=[payment(provider_ref=theirs["id"])]))
    assert (payments(), kinds()) == ([("succeeded", 4000, 0)], [])
