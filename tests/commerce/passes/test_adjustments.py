"""Refunds and credits, started by an operator or left unfinished by the shop."""

import pytest

from commerce.models import Adjustment, Order, Payment
from tests.support.product import act, counts, load, run, run_all, serve
from tests.support.records.commerce import (
    adjustment,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

CREATE = "/accounting/refunds/create"


def sweep():
    return counts(run("reconciler")["resume_stale_adjustments"])


def delivered(*adjustments, **more):
    usual = {"status": "fulfilled", "payments": [payment()], "adjustments": adjustments}
    load(stock(), order(**usual | more))


@pytest.fixture
def refund(sign_in):
    def submit(amount="40.00", how="refund", ref="r1"):
        fields = {"ref": ref, "payment": Payment.objects.get().pk, "amount": amount, "how": how}
        return act(sign_in("operator"), Order.objects.get(), "Refund", **fields)

    return submit


def test_an_adjustment_left_for_five_minutes_is_finished(sandbox, travel):
    delivered(adjustment(created_at=minutes(0)))
    sandbox.pay()
    assert sweep() == {}
    travel(minutes=5)
    assert (sweep(), sweep()) == ({"due": 1, "done": 1}, {})
    assert (sandbox.amounts("refunds"), payments()) == (["10.00"], [("succeeded", 4000, 1000)])


def test_an_operators_refund_goes_at_once_and_closes_the_refund_due(sandbox, refund):
    delivered(status="void")
    sandbox.pay()
    assert "has been started" in refund()
    assert kinds() == ["refund_due"]
    serve("reconciler")
    assert (sandbox.amounts("refunds"), kinds()) == (["40.00"], [])


def test_a_resent_form_a_second_refund_and_too_much_are_all_refused(sandbox, refund):
    delivered()
    sandbox.pay()
    refund("30.00")
    assert "has been made already" in refund("30.00")
    assert "is in progress" in refund("5.00", ref="r2")
    sweep()
    assert "Only $10.00" in refund("10.01", ref="r2")
    assert "decimal places" in refund("1.001", ref="r2")
    sweep()
    assert sandbox.amounts("refunds") == ["30.00"]


def test_a_lost_reply_and_a_forgotten_key_make_one_refund(sandbox, travel):
    delivered(adjustment())
    sandbox.pay()
    sandbox.tell(fault="lose_reply", times=1)
    sweep()
    sandbox.forget_keys()
    travel(hours=25)
    sweep()
    assert (sandbox.amounts("refunds"), payments()) == (["10.00"], [("succeeded", 4000, 1000)])


def test_a_refund_that_a_payment_check_saw_first_is_counted_once(sandbox, travel):
    delivered(adjustment())
    sandbox.pay()
    sandbox.tell(fault="lose_reply", times=1)
    sweep()
    Payment.objects.update(check_at=minutes(0))
    run()
    travel(minutes=2)
    sweep()
    assert (Adjustment.objects.get().status, payments()[0][2]) == ("succeeded", 1000)


def test_a_credit_survives_the_next_check_of_its_payment(sandbox, refund):
    delivered()
    sandbox.pay()
    refund("5.00", how="credit"), sweep()
    sandbox.pay(refunded="10.00")
    Payment.objects.update(check_at=minutes(0))
    run()
    assert payments() == [("succeeded", 4000, 1500)]


def test_a_pending_refund_is_polled_and_not_sent_again(sandbox, travel):
    delivered(adjustment())
    sandbox.pay()
    sandbox.tell(fault="answer", change={"status": "pending"}, times=1)
    assert sweep() == {"due": 1, "waiting": 1}
    travel(minutes=3)
    assert (sweep(), len(sandbox.keys(CREATE))) == ({"due": 1, "done": 1}, 1)


def test_a_refused_refund_says_that_the_buyer_has_not_had_the_money(sandbox, refund):
    delivered(adjustment())
    sandbox.pay()
    sandbox.tell(fault="refuse", body="The balance is too low.", times=1)
    sweep()
    [failure] = open_exceptions(kind="refund_failed")
    assert ("The balance is too low." in failure.message, payments()[0][2]) == (True, 0)
    refund("10.00", ref="r2"), sweep()
    assert kinds() == []


def test_an_order_is_not_delivered_while_its_money_is_on_the_way_back(sandbox):
    delivered(adjustment(created_at=minutes(0)), status="pending")
    run_all()
    assert (status(), sandbox.delivered) == ("pending", [])


def test_without_accounting_a_refund_can_only_be_recorded(refund):
    delivered(status="void")
    assert "valid choice" in refund()
    assert refund(how="made") == "The refund is recorded."
    assert (payments(), kinds()) == ([("succeeded", 4000, 4000)], [])


@pytest.mark.parametrize(("outcome", "refunded"), [("succeeded", 1000), ("failed", 0)])
def test_an_operator_records_an_adjustments_outcome(sign_in, outcome, refunded):
    delivered(adjustment())
    act(sign_in("operator"), Adjustment.objects.get(), "Record the outcome", status=outcome)
    assert (Adjustment.objects.get().status, payments()[0][2]) == (outcome, refunded)


def test_a_credit_that_the_shop_reports_in_two_ways_is_counted_once():
    delivered(adjustment(kind="credit"))
    both = {"payments": [payment(refunded="10")], "adjustments": [adjustment(status="succeeded")]}
    load(order(**both), flags=["--update"])
    assert payments() == [("succeeded", 4000, 1000)]


def test_a_credit_comes_on_top_of_a_refund_made_meanwhile(sign_in):
    delivered(adjustment(kind="credit"))
    load(order(payments=[payment(refunded="15")]))
    act(sign_in(), Adjustment.objects.get(), "Record the outcome", status="succeeded")
    assert payments() == [("succeeded", 4000, 2500)]
