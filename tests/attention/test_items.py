"""Keys, generations, and the three things that a person can do to an item."""

from datetime import timedelta

import pytest
from django.db import IntegrityError
from django.utils import timezone

from attention.models import Item, Key, Kind
from sweeps.models import Event
from sweeps.problems import Problem
from tests.support.product import (
    in_thread,
    load,
)
from tests.support.records.attention import click, kind, member, report, stored


@pytest.fixture(autouse=True)
def invoices():
    load(kind())


def test_a_repeat_bumps_the_count_and_leaves_the_due_time():
    due_at = timezone.now() + timedelta(hours=1)
    first = report(due_at=due_at)
    again = report(title="Chase it now", due_at=due_at + timedelta(days=1))
    assert (again.pk, stored().count, stored().title, stored().due_at) == (
        first.pk,
        2,
        "Chase it now",
        due_at,
    )


def test_a_recurrence_after_closing_is_the_next_generation():
    first = report()
    click(member(), "resolve", note="Paid")
    second = report()
    first.refresh_from_db()
    assert (first.status, first.resolution, first.closed_by) == ("resolved", "Paid", "ops")
    assert (second.generation, second.count, Key.objects.get().item) == (2, 1, second)


def test_evidence_from_before_the_closing_makes_no_new_generation():
    report()
    seen_at = timezone.now()
    click(member(), "resolve")
    assert report(seen_at=seen_at).status == "resolved"
    assert Item.objects.count() == 1
    assert report(seen_at=timezone.now()).generation == 2


def test_a_repeat_after_the_expiry_is_a_recurrence_even_before_the_sweep(travel):
    report(expires_at=timezone.now() + timedelta(hours=1))
    travel(hours=2)
    assert report().generation == 2
    assert sorted(Item.objects.values_list("status", flat=True)) == ["expired", "open"]


def test_a_duplicate_leaves_an_acknowledgment_and_a_snooze_standing():
    ops, other = member(), member("other")
    report()
    click(ops, "acknowledge"), click(other, "snooze", hours=4)
    report()
    assert (stored().count, stored().acknowledged_by) == (2, "ops")
    assert [each.person for each in stored().snoozes.all()] == ["other"]


def test_an_acknowledgment_just_after_the_closing_changes_nothing_and_the_person_is_told():
    report()
    click(member("first"), "resolve")
    told = click(member(), "acknowledge")
    assert told == "It had already been closed as resolved by first, and stays closed."
    assert (stored().status, stored().acknowledged_by) == ("resolved", "")


def test_a_second_person_is_told_who_has_it_and_can_take_over():
    first, second = member("first"), member("second")
    report()
    click(first, "acknowledge"), click(first, "acknowledge")
    assert click(second, "acknowledge") == "first has acknowledged it already."
    click(second, "hand-back"), click(second, "acknowledge")
    assert stored().acknowledged_by == "second"
    assert Event.objects.filter(kind="item.acknowledged").count() == 2


def test_a_retired_kind_takes_no_new_item():
    Kind.objects.update(retired=True)
    with pytest.raises(Problem, match="'invoice' is retired"):
        report()


def test_the_database_allows_a_key_one_open_item():
    twin = report()
    twin.pk = None
    for twin.superseded in (False, True):
        with pytest.raises(IntegrityError):
            twin.save()


@pytest.mark.postgresql
def test_reports_at_the_same_moment_make_one_item_each_time():
    ops = member()
    for generation in (1, 2):
        for join in [in_thread(report) for _ in range(6)]:
            join()
        assert (stored().generation, stored().count) == (generation, 6)
        click(ops, "resolve")
    assert Item.objects.count() == 2
