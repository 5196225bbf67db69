"""`recover_uncertain_payments` and `settle_overdue_authorizations`."""

import pytest

from commerce.models import Payment
from sweeps.models import Event, Workspace
from tests.support.product import counts, load, run, run_all, tune
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    counters,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

RECOVER, SETTLE = "recover_uncertain_payments", "settle_overdue_authorizations"


@pytest.mark.parametrize("find_stored", ["pending", "uncertain"])
def test_an_overdue_order_whose_capture_we_never_heard_of_is_fulfilled_once(sandbox, find_stored):
    load(stock(), order(payments=[payment(find_stored)]))
    sandbox.pay()
    run_all(3)
    assert (status(), sandbox.delivered, counters(), kinds()) == ("fulfilled", ["o1"], (9, 0), [])
    assert sandbox.books.charges == []
    assert not Event.objects.filter(kind="order.voided").exists()


def test_a_fresh_payment_is_left_for_two_minutes(sandbox, travel):
    load(stock(), order(due=60, payments=[payment("pending", at=minutes(0))]))
    sandbox.pay()
    assert counts(run()[RECOVER]) == {}
    travel(minutes=2)
    assert counts(run()[RECOVER]) == {"due": 1, "done": 1}
    assert counts(run()[RECOVER]) == {}


def test_a_failed_payment_lets_the_void_go_ahead(sandbox):
    load(stock(), order(payments=[payment("uncertain")]))
    sandbox.pay("failed")
    run_all(2)
    assert (status(), counters()) == ("void", (10, 0))


@pytest.mark.parametrize("is_known_there", [True, False])
def test_a_pending_payment_is_cancelled_at_the_provider_before_the_void(sandbox, is_known_there):
    load(stock(), order(payments=[payment("pending")]))
    if is_known_there:
        sandbox.pay("pending")
    run()
    assert (status(), sandbox.books.payments[0]["status"]) == ("pending", "cancelled")
    run()
    assert (status(), payments()) == ("void", [("cancelled", 4000, 0)])


def test_a_buyer_who_pays_just_before_the_cancel_keeps_the_order(sandbox):
    load(stock(), order(payments=[payment("pending")]))
    sandbox.pay()
    sandbox.tell(fault="answer", path="/accounting/payments/find", change={"status": "pending"})
    run_all(2)
    assert (status(), len(sandbox.keys("/cancel"))) == ("fulfilled", 1)


@pytest.mark.parametrize("held", ["paused", "observing"])
def test_nothing_is_cancelled_while_the_void_is_held_back(sandbox, held):
    load(stock(), order(payments=[payment("pending")]))
    sandbox.pay("pending")
    tune("checkout.void_elapsed_orders", mode=held)
    run()
    assert sandbox.keys("/cancel") == []


def test_a_pending_payment_is_polled_ever_more_rarely_and_again_at_the_deadline(sandbox, travel):
    load(stock(), order(due=500, payments=[payment("pending", at=minutes(-400))]))
    sandbox.pay("pending")
    asked = []
    for _ in range(10):
        asked.append(run()[RECOVER].waiting and len(sandbox.keys("/find")))
        travel(minutes=55)
    assert asked == [1, 1, 2, 2, 2, 3, 3, 3, 3, 4]
    assert (payments(), kinds()) == ([("pending", 4000, 0)], [])
    run()
    assert payments() == [("cancelled", 4000, 0)]


def test_a_report_that_lands_during_the_lookup_is_not_undone(sandbox, meanwhile):
    load(stock(), order(payments=[payment("pending")]))
    sandbox.pay("pending")
    meanwhile(lambda: Payment.objects.update(status="succeeded"))
    assert counts(run()[RECOVER]) == {"due": 1, "skipped": 1}
    assert (payments(), sandbox.keys("/cancel")) == ([("succeeded", 4000, 0)], [])


def test_with_no_accounting_nothing_is_guessed_and_a_person_is_told():
    load(stock(), order(due=-61, payments=[payment("uncertain")]))
    assert run()[RECOVER].status == "unconfigured"
    run_all()
    assert (status(), kinds()) == ("pending", ["payment_unresolved"])


def test_an_observing_workspace_makes_no_call(sandbox):
    load(stock(), order(payments=[payment("pending")]))
    Workspace.objects.update(observing=True)
    run_all()
    assert list(sandbox.requests) == []


def test_refunds_and_disputes_at_the_provider_are_recorded(sandbox):
    load(stock(), order(status="fulfilled", payments=[payment(check_at=minutes(0))]))
    sandbox.pay(refunded="15.00", disputed=True)
    run()
    assert (payments(), kinds()) == ([("succeeded", 4000, 1500)], ["payment_disputed"])
    assert counts(run()[RECOVER]) == {}


def test_an_authorized_order_is_fulfilled_and_only_then_captured(sandbox):
    load(stock(), order(payments=[payment("authorized")]))
    sandbox.pay("authorized")
    run()
    assert (status(), sandbox.books.charges) == ("pending", [])
    run_all(3)
    assert (status(), sandbox.amounts("charges"), kinds()) == ("fulfilled", ["40.00"], [])
    assert payments() == [("succeeded", 4000, 0)]


def test_the_authorization_of_a_void_order_is_cancelled(sandbox):
    load(stock(), order(payments=[payment("authorized", "10.00")]))
    sandbox.pay("authorized", "10.00")
    run_all(2)
    assert (status(), payments()) == ("void", [("cancelled", 1000, 0)])
    assert (sandbox.books.charges, kinds()) == ([], ["window_expired"])


def test_an_authorization_that_lapsed_before_its_capture_is_shown_as_lost(sandbox):
    load(stock(), order(status="fulfilled", payments=[payment("authorized")]))
    sandbox.pay("cancelled")
    run()
    assert kinds() == ["payment_lost"]


def test_a_capture_whose_reply_is_lost_is_looked_up_and_not_sent_again(sandbox, travel):
    load(stock(), order(status="fulfilled", payments=[payment("authorized")]))
    sandbox.pay("authorized")
    sandbox.tell(fault="lose_reply", path="/accounting/payments/capture")
    for _ in range(3):
        run()
        travel(minutes=2)
    assert (len(sandbox.keys("/capture")), sandbox.amounts("charges")) == (1, ["40.00"])
    assert payments() == [("succeeded", 4000, 0)]


def test_a_refused_capture_stops_no_other(sandbox):
    for ref in ("bad", "good"):
        load(order(ref, status="fulfilled", lines=[], payments=[payment("authorized", ref=ref)]))
        sandbox.pay("authorized", ref=ref, order=ref)
    sandbox.tell(fault="refuse", order="bad", body="The card was closed.")
    assert counts(run()[SETTLE]) == {"due": 2, "done": 1, "failed": 1}
    [failure] = open_exceptions()
    assert (failure.record_ref, "The card was closed." in failure.message) == ("bad", True)


def test_a_payment_found_after_the_void_revives_the_order_and_fulfills_it(sandbox):
    load(stock(), order())
    run()
    load(order(payments=[payment("uncertain")]))
    sandbox.pay()
    run_all()
    assert (status(), sandbox.delivered, counters(), kinds()) == ("fulfilled", ["o1"], (9, 0), [])
    assert_stock_is_conserved()


def test_an_authorization_beyond_the_total_is_cancelled_and_not_captured(sandbox):
    load(stock(), order(payments=[payment(), payment("authorized", ref="p2")]))
    sandbox.pay("authorized", ref="p2")
    run_all(2)
    assert (sandbox.books.charges, payments()[1][0], kinds()) == ([], "cancelled", [])


@pytest.mark.parametrize("news", ["authorized", "extended"])
def test_a_cancel_that_never_arrived_is_not_repeated_once_it_is_unwanted(sandbox, travel, news):
    load(stock(), order(payments=[payment("pending")]))
    sandbox.tell(fault="down", path="/accounting/payments/cancel", times=1)
    run()
    if news == "authorized":
        sandbox.pay("authorized")
    else:
        load(order(due=600), flags=["--update"])
    travel(minutes=2)
    run(), run()
    assert (status(), len(sandbox.keys("/cancel"))) == ("pending", 1)


def test_an_authorization_made_just_before_the_cancel_is_kept(sandbox):
    load(stock(), order(payments=[payment("pending")]))
    sandbox.pay("authorized")
    sandbox.tell(fault="answer", change={"status": "pending"}, times=1)
    run_all(2)
    assert (status(), sandbox.amounts("charges")) == ("fulfilled", ["40.00"])


@pytest.mark.parametrize(
    ("there", "end"),
    [("succeeded", ("fulfilled", "succeeded")), ("pending", ("void", "cancelled"))],
)
def test_a_payment_that_the_shop_called_failed_is_checked_at_the_void(sandbox, there, end):
    theirs = sandbox.pay(there)
    load(stock(), order(payments=[payment("failed", provider_ref=theirs["id"])]))
    run_all()
    assert (status(), theirs["status"]) == end
    assert counts(run()[RECOVER]) == {}


@pytest.mark.parametrize(("late", "end"), [("40.00", "fulfilled"), ("25.00", "void")])
def test_an_authorization_on_its_way_out_neither_helps_nor_hinders_a_revival(
    sandbox, travel, late, end
):
    load(stock(), order(payments=[payment("authorized", "15.00")]))
    sandbox.pay("authorized", "15.00")
    sandbox.tell(fault="down", times=1)
    run()
    load(order(payments=[payment(amount=late, ref="p2")]))
    travel(minutes=2)
    run_all(2)
    assert (status(), payments()[0][0], sandbox.books.charges) == (end, "cancelled", [])


def test_a_check_of_a_finished_payment_that_keeps_failing_ends(sandbox):
    load(stock(), order(status="fulfilled", payments=[payment(check_at=minutes(0))]))
    sandbox.pay(amount="41.00")
    tune(f"checkout.{RECOVER}", attempts=1)
    run()
    assert (counts(run()[RECOVER]), kinds()) == ({}, ["payment_check_failed"])


def test_of_two_full_authorizations_one_is_captured_even_if_its_reply_is_lost(sandbox, travel):
    both = [payment("authorized", ref=ref) for ref in ("p1", "p2")]
    load(stock(), order(status="fulfilled", payments=both))
    sandbox.pay("authorized"), sandbox.pay("authorized", ref="p2")
    sandbox.tell(fault="lose_reply", times=1)
    for _ in range(3):
        run()
        travel(minutes=2)
    assert (sandbox.amounts("charges"), payments()[1][0], kinds()) == (["40.00"], "cancelled", [])


def test_a_refund_is_not_taken_back_by_capturing_a_spare_authorization(sandbox):
    made = [payment(refunded="5"), payment("authorized", ref="p2")]
    load(stock(), order(status="fulfilled", payments=made))
    run()
    assert (list(sandbox.requests), len(open_exceptions(parked=True))) == ([], 1)
