"""A dispute has a life, and its money is neither paid nor ours to refund."""

from itertools import permutations

import pytest

from commerce.models import Payment
from sweeps.models import Event, SweepException
from tests.support.product import run, run_all
from tests.support.records.commerce import minutes
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite


def announced():
    return [
        each.payload["dispute"]
        for each in SweepException.objects.filter(kind="payment_disputed").order_by("pk")
    ]


@pytest.mark.parametrize("terms", ["pay_now", "on_account"])
@pytest.mark.parametrize("state", ["inquiry", "open", "lost"])
def test_a_disputed_order_does_not_ship(shop, sandbox, state, terms):
    shop.order(terms=terms), shop.pay(dispute=state), run_all(2)
    assert (sandbox.delivered, "payment_disputed" in kinds()) == ([], True)


def test_a_win_clears_it_and_the_order_ships(shop, sandbox, travel):
    shop.order(), shop.pay(disputed=True), travel(days=6), run_all()
    receipt = shop.pay(disputed=False, at=minutes(0))
    run_all()
    assert (receipt["payments"][0]["disputed"], sandbox.delivered, kinds()) == (False, ["o1"], [])


def test_each_change_for_the_worse_is_announced_once(shop, delivered, travel):
    for state in ("inquiry", "inquiry", "open", "won", "open", "lost", "lost"):
        travel(minutes=1), shop.pay(dispute=state, at=minutes(0))
    assert (announced(), kinds()) == (["inquiry", "open", "open", "lost"], ["payment_disputed"])
    assert Event.objects.filter(kind="payment.disputed").count() == 4


def test_a_second_dispute_is_announced_though_we_never_heard_the_first_end(shop, delivered):
    shop.pay(dispute="open", dispute_ref="d1"), shop.pay(dispute="open", dispute_ref="d2")
    assert announced() == ["open", "open"]


def test_a_disputes_reports_give_one_result_in_any_order(shop):
    story = [
        {"dispute": each, "at": minutes(n - 9)} for n, each in enumerate(["inquiry", "open", "won"])
    ]
    for n, reports in enumerate(permutations(story)):
        shop.order(f"o{n}"), shop.pay(f"o{n}", ref=f"p{n}", at=minutes(-20))
        for report in reports * 2:
            shop.pay(f"o{n}", ref=f"p{n}", **report)
    assert ({each.dispute for each in Payment.objects.all()}, kinds()) == ({"won"}, [])


@pytest.mark.parametrize("repeat", [{}, {"disputed": False}])
def test_an_undated_repeat_of_the_payment_does_not_clear_a_dispute(shop, repeat):
    shop.order(), shop.pay(disputed=True), shop.pay(**repeat)
    assert (Payment.objects.get().dispute, kinds()) == ("open", ["payment_disputed"])


@pytest.mark.parametrize("kind", ["refund", "credit"])
@pytest.mark.parametrize("state", ["inquiry", "open", "lost"])
def test_disputed_money_is_not_refunded_or_credited(shop, delivered, state, kind):
    shop.pay(dispute=state)
    asked = {"ref": "r1", "payment": "p1", "amount": "5", "status": "requested", "kind": kind}
    assert shop.refusal("/orders/o1/refunds", **asked) == "conflict"


def test_a_refund_that_a_dispute_overtakes_is_not_sent_and_is_owed_after_a_win(
    shop, sandbox, delivered, click, travel
):
    click("Refund", amount="15"), shop.pay(disputed=True), run_all()
    assert (sandbox.amounts("refunds"), kinds()) == ([], ["payment_disputed"])
    travel(minutes=1)
    assert shop.pay(disputed=False, at=minutes(0))["refund_due"] == "15.00"
    assert kinds() == ["refund_failed"]


def test_an_unanswered_refund_is_not_repeated_once_its_payment_is_disputed(
    shop, sandbox, delivered, click, travel
):
    sandbox.tell(fault="down", path="/accounting/refunds/create", times=1)
    click("Refund", amount="15"), run("reconciler"), shop.pay(disputed=True)
    for _ in range(3):
        travel(minutes=3), run_all()
    assert (sandbox.amounts("refunds"), kinds()) == ([], ["payment_disputed", "record_failed"])


def test_a_void_order_owes_no_refund_while_its_money_is_disputed(shop, travel):
    shop.order(), shop.pay(), shop.post("/orders/o1/void")
    assert (shop.pay(disputed=True)["refund_due"], kinds()) == ("0.00", ["payment_disputed"])
    travel(minutes=1)
    assert shop.pay(disputed=False, at=minutes(0))["refund_due"] == "40.00"


def test_a_dispute_that_is_lost_in_part_leaves_the_rest(shop):
    shop.order(), shop.pay(), shop.post("/orders/o1/void")
    assert shop.pay(dispute="lost", charged_back="15")["refund_due"] == "25.00"


def test_an_order_that_waits_for_a_dispute_is_not_forgotten_when_that_is_resolved(shop):
    shop.order(), shop.pay(disputed=True), run_all()
    [told_of] = open_exceptions()
    shop.post(f"/exceptions/{told_of.pk}/resolve", reason="Answered."), run_all()
    assert kinds() == ["order_stalled"]
