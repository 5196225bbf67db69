"""The four watches. They report, and repair nothing."""

import pytest

from commerce.models import Hold, Movement, Stock, Voucher
from sweeps.engine import locks
from sweeps.models import Schedule
from tests.support.product import act, export, load, run, run_all
from tests.support.records.commerce import (
    adjustment,
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    minutes,
    order,
    payment,
    stock,
    voucher,
)
from tests.support.records.tickets import kinds, open_exceptions

DAY = 24 * 60


def watch():
    run("reconciler")
    return kinds()


def test_a_hold_ten_minutes_past_its_expiry_is_reported_once_and_left_to_checkout():
    load(stock(), cart("late", -11), cart("recent", -9))
    before = export()
    assert (watch(), watch(), export()) == (["hold_stranded"], ["hold_stranded"], before)
    run()
    assert watch() == []


def test_while_checkout_is_paused_its_holds_are_one_exception_that_says_so():
    load(stock(), *(cart(f"c{n}", -11) for n in range(5)))
    Schedule.objects.create(sweep="checkout", enabled=False)
    watch()
    [summary] = open_exceptions()
    assert "“expire unplaced holds” is paused" in summary.message
    assert summary.message.endswith(": 5 holds.")
    Schedule.objects.update(enabled=True)
    run()
    assert watch() == []


def test_so_are_those_that_a_run_in_progress_has_yet_to_reach():
    load(stock(), *(cart(f"c{n}", -11) for n in range(5)))
    with locks.hold("checkout"):
        watch()
    assert ["is still at work: 5 holds" in each.message for each in open_exceptions()] == [True]


def test_a_backlog_is_one_exception_too():
    load(stock(on_hand=101), *(cart(f"c{n}", -11) for n in range(101)))
    watch()
    assert ["is behind" in each.message for each in open_exceptions()] == [True]


@pytest.mark.parametrize(
    ("state", "age", "due", "capture_by", "reported"),
    [
        ("pending", DAY + 1, 600, None, True),
        ("pending", DAY - 1, 600, None, False),
        ("uncertain", 5, -61, None, True),
        ("uncertain", 5, -59, None, False),
        ("authorized", 6 * DAY + 1, 600, None, True),
        ("authorized", 6 * DAY - 1, 600, None, False),
        ("authorized", 5, 600, DAY - 1, True),
        ("succeeded", 9 * DAY, 600, None, False),
    ],
)
def test_a_payment_that_stays_unresolved_is_reported(state, age, due, capture_by, reported):
    made = payment(state, at=minutes(-age), capture_before=capture_by and minutes(capture_by))
    load(stock(), order(due=due, payments=[made]))
    assert watch() == ["payment_unresolved"] * reported


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"payments": [payment(refunded="40")]}, "paid and then refunded"),
        (
            {"payments": [payment(refunded="5")], "terms": "deposit", "deposit": "9"},
            "then refunded",
        ),
        ({"terms": "on_account", "status": "initiated"}, "never confirmed it"),
        ({"lines": [item("BED", lease="refused")]}, "supplier refused"),
        ({"payments": [payment()], "adjustments": [adjustment()]}, "no Accounting is configured"),
    ],
)
def test_an_order_that_nothing_will_move_is_reported_with_the_reason(given, why):
    load(stock(), stock("BED", supplier="north"), order(**given), order("waiting", due=60))
    watch()
    [stalled] = open_exceptions()
    assert (stalled.kind, stalled.record_ref, why in stalled.message) == (
        "order_stalled",
        "o1",
        True,
    )


def test_resolving_an_orders_exception_does_not_hide_the_order(sign_in):
    load(stock(), order(status="needs_attention"))
    assert watch() == ["needs_attention"]
    sign_in().post(f"{open_exceptions()[0].get_absolute_url()}resolve/", {"note": "Seen"})
    assert watch() == ["order_stalled"]


DRIFTS = {
    "reserved": lambda: Stock.objects.filter(sku="MUG").update(reserved=1),
    "on hand": lambda: Stock.objects.filter(sku="MUG").update(on_hand=4),
    "hold": lambda: Hold.objects.update(status="released"),
    "voucher": lambda: Voucher.objects.update(status="issued"),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_drift_is_reported_and_only_an_operator_repairs_it(sign_in, drift):
    load(stock(), voucher("A"), cart(expires=60, items=[item(quantity=3)]))
    assert watch() == []
    DRIFTS[drift]()
    drifted = counters(), counters("GIFT")
    run_all()
    [found] = open_exceptions(kind="stock_drift")
    assert (counters(), counters("GIFT")) == drifted

    shelf = Stock.objects.get(sku=found.record_ref)
    act(sign_in("operator"), shelf, "Repair stock drift", on_hand=8)
    assert (watch(), Movement.objects.last().kind) == ([], "ADJUST")
    assert_stock_is_conserved()


def test_a_repair_cannot_count_less_than_is_held(sign_in):
    load(stock(), cart(expires=60, items=[item(quantity=3)]))
    DRIFTS["reserved"]()
    told = act(sign_in(), Stock.objects.get(), "Repair stock drift", on_hand=2)
    assert ("only 2 are on hand" in told, counters()) == (True, (10, 1))


def test_drift_is_looked_for_500_items_at_a_time_round_and_round():
    load(*(stock(f"S{n}") for n in range(501)))
    first, last = Stock.objects.order_by("pk").first(), Stock.objects.order_by("pk").last()
    Stock.objects.filter(pk=last.pk).update(on_hand=1)
    assert (watch(), watch()) == ([], ["stock_drift"])
    Stock.objects.filter(pk=first.pk).update(on_hand=1)
    assert watch() == ["stock_drift"] * 2
