"""Stripe's list of events stands in for the webhook."""

import pytest

from commerce.models import Notice, NoticeCursor
from commerce.remote import catch_up
from tests.support.product import counts, load, run
from tests.support.records.commerce import order, payment, payments
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.stripe import notify

CATCH_UP = "catch_up_on_provider_events"


@pytest.fixture
def intent(stripe):
    made = stripe.intent("succeeded")
    load(order(status="fulfilled", lines=[], payments=[payment(provider_ref=made["id"])]))
    return made


def refunded():
    return payments()[0][2]


def test_the_list_is_read_every_fifteen_minutes_with_no_set_up(stripe, intent, travel):
    run()
    stripe.refund(intent, 700)
    travel(minutes=14), run()
    assert (stripe.gets.count("/v1/events"), Notice.objects.count()) == (1, 0)
    travel(minutes=1), run()
    assert (stripe.gets.count("/v1/events"), refunded(), kinds()) == (2, 700, [])


def test_the_first_run_looks_back_only_an_hour(stripe, intent, travel):
    stripe.refund(stripe.intent("succeeded"), 100)
    travel(hours=2)
    stripe.refund(intent, 700)
    travel(minutes=50), run()
    assert [each.provider_ref for each in Notice.objects.all()] == [intent["id"]]


def test_an_event_is_stored_once_however_it_comes(stripe, intent, travel):
    notify(stripe.refund(intent, 700), stripe.all("events")[0]["id"])
    run(), travel(minutes=15), run()
    assert (Notice.objects.count(), refunded()) == (1, 700)


def test_an_event_that_is_listed_late_is_still_read(stripe, intent, travel):
    run()
    stripe.refund(intent, 700)
    stripe.all("events")[0]["created"] -= 120
    travel(minutes=15), run()
    assert Notice.objects.count() == 1


def test_events_from_days_of_downtime_are_read(stripe, intent, travel):
    run(), travel(hours=1)
    stripe.refund(intent, 700)
    travel(days=10), run()
    assert Notice.objects.count() == 1


@pytest.fixture
def long_list(stripe, intent, monkeypatch):
    """Five pages, of which a run reads two."""
    monkeypatch.setattr("commerce.services.stripe.client.PAGE", 2)
    monkeypatch.setattr(catch_up, "PAGES_PER_RUN", 2)
    for _ in range(9):
        stripe.refund(intent, 100)


def test_a_long_list_is_read_over_several_runs_and_misses_nothing(
    stripe, intent, long_list, travel
):
    run()
    assert Notice.objects.count() == 4
    travel(minutes=1)
    stripe.refund(intent, 100)  # Newer than the pages that are still to be read.
    travel(minutes=30), run(), run()
    assert Notice.objects.count() == 9
    travel(minutes=15)
    run(), run(), run()
    assert (Notice.objects.count(), refunded(), kinds()) == (10, 1000, [])


def test_the_reading_starts_over_if_stripe_has_forgotten_its_place(stripe, long_list):
    run()
    del stripe.objects[NoticeCursor.objects.get().last_event_id]
    run(), run()
    assert (Notice.objects.count(), kinds()) == (9, [])


def test_a_full_page_that_is_too_large_is_read_in_smaller_ones(stripe, intent):
    for _ in range(25):
        stripe.refund(intent, 100, description="x" * 50_000)
    run()
    assert Notice.objects.count() == 25


def test_a_key_that_cannot_read_events_is_reported_and_holds_up_nothing(stripe, intent, travel):
    stripe.forbidden = {"events"}
    stripe.refund(intent, 700)
    for _ in range(7):
        run(), travel(hours=1)
    [failure] = open_exceptions()
    assert (failure.kind, "may not read Events" in failure.message) == ("record_failed", True)
    stripe.forbidden = set()
    run()
    assert (Notice.objects.count(), kinds()) == (1, [])


def test_it_is_idle_with_another_accounting(sandbox):
    load(order(due=60, lines=[]))
    assert (counts(run()[CATCH_UP]), NoticeCursor.objects.count()) == ({}, 0)


def test_it_stops_when_stripe_is_replaced(stripe, intent, configure, travel):
    run()
    configure(STRIPE_API_KEY="", STRIPE_WEBHOOK_SECRET="")
    travel(hours=1)
    assert (counts(run()[CATCH_UP]), kinds()) == ({}, [])


@pytest.fixture
def unclaimed(stripe, intent, travel):
    stripe.capture(made := stripe.intent("requires_capture"))
    run(), travel(minutes=10), run()
    assert kinds() == ["payment_unmatched"]
    return made


def test_unmatched_money_is_reported_until_all_of_it_is_refunded(stripe, unclaimed, travel):
    stripe.refund(unclaimed, 1000)
    travel(minutes=15), run()
    assert kinds() == ["payment_unmatched"]
    stripe.refund(unclaimed, 3000)
    travel(minutes=15), run()
    assert (kinds(), Notice.objects.exclude(match_at=None).count()) == ([], 0)


def test_unmatched_money_is_reported_again_if_its_refund_fails(stripe, unclaimed, travel):
    refund = stripe.refund(unclaimed, 4000)
    travel(minutes=15), run()
    stripe.bounce(refund)
    travel(minutes=15), run(), travel(minutes=10), run()
    assert kinds() == ["payment_unmatched"]


def test_a_refund_closes_unmatched_money_that_is_months_old(stripe, unclaimed, travel):
    travel(days=60), run(), run("housekeeping")
    stripe.refund(unclaimed, 4000)
    travel(minutes=15), run()
    assert open_exceptions(kind="payment_unmatched") == []


def test_money_that_is_refunded_within_ten_minutes_is_never_reported(stripe, intent, travel):
    stripe.capture(stray := stripe.intent("requires_capture"))
    run()
    stripe.refund(stray, 4000)
    travel(minutes=10), run()
    assert kinds() == []
