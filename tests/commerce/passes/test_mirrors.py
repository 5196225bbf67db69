"""`refresh_stale_mirrors`, and the voids that wait for it."""

import pytest

from commerce.models import Bill, Order
from tests.support.product import counts, load, run, run_all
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

MIRROR = "refresh_stale_mirrors"


@pytest.fixture(autouse=True)
def shelf():
    load(stock())


def balance():
    return Order.objects.get().balance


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


@pytest.mark.parametrize("invoice", [{"provider_ref": "inv_1"}, {"status": "accepted"}])
def test_an_overdue_order_imported_with_its_invoice_is_looked_up_first(sandbox, invoice):
    sandbox.pay()
    load(order(billed=True, invoice=invoice))
    assert run()["void_elapsed_orders"].due == 0
    run_all()
    assert status() == "fulfilled"


def test_a_balance_that_shows_the_deposit_paid_holds_off_the_void(sandbox):
    load(order(terms="deposit", deposit="10", billed=True, invoice={"status": "accepted"}))
    sandbox.tell(fault="answer", change={"balance": "30"})
    run_all(2)
    assert (status(), kinds()) == ("pending", ["balance_mismatch"])


def test_an_overdue_bill_that_nothing_will_ask_about_goes_to_a_person(sandbox):
    load(order(invoice={"key": "theirs"}))
    run_all()
    assert (status(), kinds()) == ("pending", ["order_stalled"])


def test_an_unanswered_invoice_and_a_pending_payment_do_not_wait_for_each_other(sandbox):
    load(order(billed=True, invoice={"key": "theirs"}, payments=[payment("pending")]))
    run_all(3)
    assert status() == "void"
