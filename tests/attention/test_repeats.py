"""Worse news about an open item, a forgotten acknowledgment, and a key that comes and goes."""

from datetime import timedelta

import pytest
from django.db.models import Q

from attention.models import Item
from sweeps import Due
from sweeps.models import Cause, Event
from tests.lab.models import Ticket
from tests.support.product import export, load, run, told, tune
from tests.support.records.attention import (
    DAY,
    TO_ADMINS,
    click,
    item,
    kind,
    member,
    policy,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes, order, payment
from tests.support.records.tickets import open_exceptions, tickets


@pytest.fixture(autouse=True)
def team():
    load(kind(**TO_ADMINS), policy())
    load(kind("outage", "critical", escalate_after="0 hours", escalate_to="person:chief"))
    return member()


@pytest.fixture
def say(api):
    return lambda **more: api.post(
        "/attention-items", **{"key": "k", "kind": "invoice", "title": "Low"} | more
    )


def history(*kinds):
    return list(
        Event.objects.filter(kind__in=kinds).order_by("pk").values_list("payload", flat=True)
    )


def test_a_more_severe_repeat_is_heard_again_and_escalates_to_its_own_target(smtp, team, say):
    member("boss", "admin"), member("chief", "viewer")
    say(due_at=minutes(-90), audience=["role:operator"]), tick(), smtp.take()
    click(team, "acknowledge"), click(team, "snooze", hours=4)
    assert say(kind="outage", title="Out")["kind"] == "outage"
    assert (stored().rank, stored().acknowledged_by) == (32, "")
    tick(), say(kind="outage"), say(kind="invoice"), tick()
    assert (smtp.told(), stored().kind.name) == (["boss", "chief", "ops"], "outage")
    assert "severity warning → critical" in team.get(stored().get_absolute_url()).text
    assert len(history("item.upgraded")) == 1


def test_an_earlier_due_time_applies_but_repeats_no_reminder(smtp, say):
    say(), say(due_at=minutes(7 * DAY)), tick()
    assert smtp.told() == []
    for due in (-1, -2, -3):
        say(due_at=minutes(due)), tick()
    assert (smtp.told(), stored().rank, len(history("item.upgraded"))) == (["ops"], 12, 4)


def test_old_news_neither_upgrades_an_item_nor_undoes_a_postponement(api, say):
    first = say(due_at="2031-01-01T00:00:00Z", seen_at=minutes(-5))["due_at"]
    assert say(kind="outage", seen_at=minutes(-9))["kind"] == "invoice"
    for year in (2032, 2033):
        api.post("/attention-items/k/postpone", due_at=f"{year}-01-01T00:00:00Z")
    assert say(due_at=first)["due_at"].startswith("2033")
    load(item(kind="outage", due_at="2030-01-01T00:00Z", seen_at=minutes(1)), flags=["--update"])
    assert (stored().due_at.year, stored().kind.name) == (2030, "outage")


@pytest.mark.parametrize(("due", "hours"), [(2 * DAY, 72), (-30 * DAY, 24)], ids=["early", "late"])
def test_an_acknowledgment_lapses_a_day_past_due_or_after_it_was_given(
    smtp, team, travel, due, hours
):
    boss = member("boss", "admin")
    load(item(due=due), item("untimed", due=None))
    click(team, "acknowledge"), click(team, "acknowledge", "untimed")
    assert "this lapses" in boss.get(stored().get_absolute_url()).text
    travel(hours=hours - 1), tick()
    assert (stored().acknowledged_by, smtp.told()) == ("ops", ["ops"])
    travel(hours=1), tick(), tick()
    assert (stored().acknowledged_by, stored("untimed").acknowledged_by) == ("", "ops")
    assert [each["Subject"] for each in smtp.take()] == ["[acme] Escalated: Chase k"] * 2
    assert history("item.acknowledgment_lapsed") == [{"held_by": "ops"}]


def test_a_lapse_is_told_even_after_the_last_reminder_and_its_period_is_a_setting(
    smtp, team, travel
):
    member("boss", "admin"), load(item(due=-30 * DAY)), tick(), smtp.take()
    tune("attention.lapse_acknowledgments", after=timedelta(hours=2))
    click(team, "acknowledge"), travel(hours=2), tick(), tick()
    assert smtp.told() == ["boss", "ops"]


def test_a_causes_acknowledgment_lapses_with_its_items_and_can_be_given_again(team, travel):
    load(order("o1", status="void", lines=[], payments=[payment()]))
    acknowledge = f"{Cause.objects.get().get_absolute_url()}acknowledge/"
    told(team, acknowledge, {}), tick(), travel(hours=33), tick(), tick()
    assert (Cause.objects.get().acknowledged_by, Item.objects.get().acknowledged_by) == ("", "")
    told(team, acknowledge, {}), tick()
    assert Item.objects.get().acknowledged_by == "ops"


def test_a_flapping_key_is_one_item_and_one_email_until_it_stays_clear(
    smtp, team, api, say, travel
):
    def flap():
        say(due_at=minutes(DAY - 1)), travel(minutes=10)
        return api.post("/attention-items/k/resolve", resolution="It cleared.")["status"]

    assert [flap() for _ in range(4)] == ["resolved"] * 3 + ["open"]
    for _ in range(3):
        tick(), travel(minutes=45), flap()
    [message] = smtp.take()
    assert ("flapping" in message.text, Item.objects.count(), stored().flaps) == (True, 4, 6)
    page = team.get(stored().get_absolute_url()).text
    assert all(
        text in page
        for text in ("It is flapping", "Item flapping", "Item cleared", "Item returned")
    )
    assert "cleared_at" in say(seen_at=minutes(-1))

    travel(minutes=59), sweep()
    assert stored().status == "open"
    travel(minutes=1), sweep()
    assert (stored().status, stored().resolution) == ("resolved", "It cleared.")
    assert flap() == "resolved"


def test_slow_recurrences_do_not_flap_and_a_person_can_close_one_that_does(team, api, say, travel):
    for pause in (0, 0, 61, 0, 0, 0):
        say()
        assert api.post("/attention-items/k/resolve")["status"] == "resolved"
        travel(minutes=pause)
    assert say()["flaps"] == 3
    travel(hours=2), sweep()
    assert stored().status == "open"
    click(team, "resolve")
    assert stored().status == "resolved"


def test_a_feed_flaps_too_and_a_flapping_item_survives_an_export(travel):
    for at in range(-20, -10):
        status = "resolved" if at % 2 else "open"
        load(item(status=status, seen_at=minutes(at)), flags=["--update"])
    [exported] = export("--type=attention_item")
    assert (exported["status"], exported["flaps"], Item.objects.count()) == ("open", 4, 4)
    load(kind(workspace="bolt"), exported | {"workspace": "bolt"})
    travel(hours=1), sweep()
    assert not Item.objects.filter(Item.OPEN).exists()


@pytest.mark.parametrize(("is_one_record", "items"), [(True, 4), (False, 6)])
def test_a_cause_flaps_only_if_the_same_record_comes_back(lab, is_one_record, items):
    @lab.watch(Due(Ticket, when={"It is stuck": Q(state="stuck")}), kind="stuck")
    def watch_stuck(ticket, context):
        return "It is stuck."

    made = tickets(6)
    for ticket in [made[0]] * 6 if is_one_record else made:
        for state in ("stuck", "open"):
            Ticket.objects.filter(pk=ticket.pk).update(state=state)
            run(lab), sweep("deliveries")
    assert (open_exceptions(), Item.objects.count()) == ([], items)
    assert Item.objects.filter(Item.OPEN, flaps=5).exists() == is_one_record
