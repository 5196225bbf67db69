"""Attention's records, in and out."""

import pytest

from attention.models import Item, Kind, Policy
from tests.support import tables
from tests.support.product import export, load, try_import
from tests.support.records.attention import (
    HOUR,
    TO_ADMINS,
    click,
    duty,
    item,
    kind,
    member,
    policy,
    report,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes


def test_an_export_imports_into_an_empty_database_as_the_same_records(travel):
    ops, _ = member(), member("boss", "admin")
    suggestions = {"remind_before": "90 minutes", "remind_every": "1 week", "overdue_reminders": 0}
    load(
        duty(holders=["ops"]),
        kind(**TO_ADMINS, **suggestions),
        kind("gone", retired=True),
        policy(),
    )
    load(
        item("late", -61, audience=["responsibility:billing"], details="é\n"),
        item("old", expires_at=minutes(-1)),
    )
    for _ in range(2):
        report(), report(), click(ops, "resolve", note="Paid")
    report(), click(ops, "acknowledge"), sweep()
    before = export()
    assert sum(each["type"] == "attention_past_item" for each in before) == 2
    tables.empty()
    assert "Ignored" not in load(*before).out
    assert export() == before
    assert "created" not in load(*before, flags=["--update"]).out
    assert export() == before
    click(member(), "resolve")
    assert report().generation == 4


def test_importing_again_undoes_no_sweep_and_counts_nothing_twice():
    records = [kind(), item("old", expires_at=minutes(-1)), item(seen_at=minutes(-5))]
    load(*records), sweep()
    assert "status is 'open' here, and stays 'expired'" in load(*records, flags=["--update"]).out
    assert (stored("old").status, stored().count, Item.objects.count()) == ("expired", 1, 2)


def test_with_update_a_feed_repeats_resolves_and_raises_again_and_may_be_replayed():
    statuses = ("open", "open", "resolved", "open")
    feed = [item(status=status, seen_at=minutes(n - 60)) for n, status in enumerate(statuses)]
    load(kind(), *feed, flags=["--update"])
    for each in feed:
        load(each, flags=["--update"])
    history = Item.objects.order_by("pk").values_list("generation", "count", "status")
    assert list(history) == [(1, 2, "resolved"), (2, 1, "open")]


def test_a_resolution_from_before_the_latest_evidence_closes_nothing():
    load(kind(), item("timed", seen_at=minutes(-10)), item("untimed"))
    resolutions = [
        item(key, status="resolved", closed_at=minutes(-20)) for key in ("timed", "untimed")
    ]
    load(*resolutions, flags=["--update"])
    assert (stored("timed").status, stored("untimed").status) == ("open", "resolved")


def test_with_update_an_item_is_postponed_and_readdressed_and_reminded_afresh(smtp, travel):
    member(), member("other", "viewer")
    load(kind(), policy(remind_before="0 hours"))
    assert (
        "'person:opps' is no active member"
        in load(item(audience=["person:opps", "person:other"])).out
    )
    tick()
    load(item(due=HOUR, audience=["person:ops", "person:other"]), flags=["--update"])
    tick()
    assert smtp.told() == ["other"]
    travel(hours=1)
    tick()
    assert smtp.told() == ["ops", "other"]


def test_reports_whose_due_time_moves_with_them_do_not_postpone_the_item():
    first = item(seen_at=minutes(-60))
    load(kind(), first)
    due_at = stored().due_at
    for _ in range(2):
        load(first | {"seen_at": "2999-01-01", "due_at": minutes(60)}, flags=["--update"])
    assert (stored().count, stored().due_at) == (2, due_at)


def test_records_that_come_late_or_out_of_order_undo_nothing():
    resolutions = [item(status="resolved", seen_at=minutes(ago)) for ago in (-50, -20)]
    load(kind(), item(), *resolutions, item(seen_at=minutes(-30)), flags=["--update"])
    assert stored().status == "resolved"
    load(item(seen_at=minutes(-5)), item(status="resolved", generation=1), flags=["--update"])
    assert (stored().generation, stored().status) == (2, "open")


def test_an_open_item_of_a_retired_kind_is_pointed_out():
    assert "its kind is retired" in load(kind(retired=True), item()).out


def test_only_update_changes_a_kind_or_turns_reminders_on():
    load(kind(**TO_ADMINS), policy(enabled=False))
    changes = [kind(severity="error"), policy()]
    assert "Ignored 2 differences" in load(*changes).out
    load(*changes, flags=["--update"])
    assert (Kind.objects.get().severity, Kind.objects.get().escalate_to) == ("error", "role:admin")
    assert Policy.objects.get().enabled


BAD = {
    "kind: Unknown kind 'invoic'. Did you mean 'invoice'?": item(kind="invoic"),
    "kind: Unknown kind 'invoice'. There are none yet.": item(workspace="bolt"),
    "audience[0]: 'ops' names nobody": item(audience=["ops"]),
    "audience[0]: Unknown role 'admins'": item(audience=["role:admins"]),
    "audience: Unknown responsibility 'legal'": item(audience=["responsibility:legal"]),
    "start with sweeps:cause: are reserved": item("sweeps:cause:1"),
    "title: is empty": item(title=" "),
    "closed_at: an open item has none": item(closed_at="2027-01-01"),
    "severity: should be 'info', 'warning', 'error' or 'critical'": kind("x", "high"),
    "give both, or neither": kind("x", escalate_after="1 hour"),
    "escalate_to: Unknown responsibility": kind(
        "x", escalate_after="0 hours", escalate_to="responsibility:x"
    ),
    "remind_before: '30' is not a period": policy(remind_before=30),
    "'1,5 hours' is not a period": policy(remind_before="1,5 hours"),
    "'2027-03-01 10.30' is not a time": item(due_at="2027-03-01 10.30"),
    "remind_every: It must be at least 15 minutes": policy(remind_every="5 minutes"),
    "status: a past item is closed": item(raised_at="2027-01-01") | {"type": "attention_past_item"},
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_record_is_refused_with_its_line_and_cause(cause):
    ended = try_import([kind(), BAD[cause]])
    assert (ended.code, cause in ended.error, "input:2" in ended.error) == (1, True, True)
    assert not Kind.objects.exists()
