"""Guarantee 7: a mistake is not executed at scale."""

from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from sweeps.models import Event, Release, Run, Workspace
from sweeps.problems import Problem
from tests.lab.models import Ticket
from tests.support.product import counts, manage, run, serve, tune
from tests.support.records.tickets import WorkspaceFactory, closing, open_exceptions, refs, tickets


@pytest.fixture
def sweep(lab):
    closing(lab, brake_floor=10)
    return lambda **plan: run(lab, **plan)["close_tickets"]


@pytest.fixture
def release(lab, sign_in):
    def click(count):
        [hold] = open_exceptions(kind="brake_held")
        data = {"count": count, "note": "Checked"}
        return sign_in("operator").post(f"/exceptions/{hold.pk}/release/", data, follow=True)

    return click


def held():
    return {
        hold.workspace.slug: hold.payload["held"] for hold in open_exceptions(kind="brake_held")
    }


def test_up_to_the_floor_nothing_is_held(sweep):
    tickets(10)
    assert sweep().done == 10


def test_above_the_floor_nothing_is_written_and_a_person_is_told(sweep):
    tickets(11)
    result = sweep()
    assert (result.status, counts(result), result.run.status) == ("braked", {"due": 11}, "braked")
    assert (held(), refs("closed")) == ({"acme": 11}, set())


def test_a_limit_a_drain_or_one_workspace_at_a_time_does_not_get_around_it(sweep):
    tickets(6, "a", "acme"), tickets(6, "b", "bolt")
    tune("lab.close_tickets", limit=1)
    sweep(), sweep(drain=True), sweep(only_workspace=WorkspaceFactory())
    assert (held(), refs("closed")) == ({"acme": 6, "bolt": 6}, set())


def test_only_the_workspace_responsible_is_held(sweep):
    tickets(30, "a", "acme"), tickets(2, "b", "bolt")
    assert sweep().note.endswith("Review them in the console.")
    assert (held(), refs("closed")) == ({"acme": 30}, {"b0", "b1"})


def test_all_are_held_if_the_rest_is_still_abnormal(sweep):
    tickets(30, "a", "acme"), tickets(6, "b", "bolt"), tickets(6, "c", "cora")
    sweep()
    assert held() == {"acme": 30, "bolt": 6, "cora": 6}


def test_an_observing_workspace_brakes_nobody_until_it_goes_live(sweep):
    WorkspaceFactory(slug="acme", observing=True)
    tickets(30, "a", "acme"), tickets(2, "b", "bolt")
    assert (sweep().status, held()) == ("ok", {})
    Workspace.objects.update(observing=False)
    assert (sweep().status, held()) == ("braked", {"acme": 30})


@pytest.mark.parametrize(
    ("days", "due", "status"), [(6, 60, "ok"), (6, 61, "braked"), (8, 11, "braked")]
)
def test_normal_is_ten_times_the_busiest_hour_of_the_past_week(sweep, travel, days, due, status):
    travel(minutes=65 - timezone.now().minute)  # Well inside one hour.
    for prefix in "ab":
        tickets(3, prefix)
        sweep()
    travel(hours=1)
    tickets(4, "c")
    sweep()
    travel(days=days)
    tickets(due)
    assert sweep().status == status


def test_it_lifts_when_the_count_falls(sweep):
    tickets(12)
    sweep()
    Ticket.objects.filter(ref__in=["t0", "t1"]).update(state="paid")
    assert (sweep().done, held()) == (10, {})


def test_the_floor_can_be_raised_in_admin(sweep):
    tickets(12)
    tune("lab.close_tickets", brake_floor=12)
    assert sweep().done == 12


def test_a_release_is_a_frozen_set(sweep, release, lab):
    tickets(15, "seen")
    sweep()
    release(15)
    tickets(20, "later", age=timedelta(days=1))
    serve(lab)
    assert (refs("closed"), held()) == ({f"seen{n}" for n in range(15)}, {"acme": 20})
    assert Event.objects.get(kind="brake.released").reason == "Checked"
    assert not Release.objects.exists()


def test_a_trial_release_does_not_tip_the_rest_under_the_threshold(sweep, release, lab):
    tickets(12)
    sweep()
    release(3)
    serve(lab), sweep()
    assert (refs("closed"), held()) == ({"t0", "t1", "t2"}, {"acme": 9})
    release(9)
    tickets(2, "ordinary")
    sweep()
    assert (refs("open"), held()) == (set(), {})


def test_released_work_is_not_history(sweep, release):
    tickets(50, "first")
    sweep(), release(50), sweep()
    tickets(11)
    assert (sweep().status, len(refs("closed"))) == ("braked", 50)


def test_more_than_is_held_cannot_be_released_and_resolve_is_no_way_round(sweep, release, sign_in):
    tickets(11)
    sweep()
    assert "holds only 11" in release(12).text
    sign_in().post(f"/exceptions/{open_exceptions()[0].pk}/resolve/", {"note": "Go away"})
    assert (held(), Release.objects.count()) == ({"acme": 11}, 0)


def test_a_failing_record_is_not_retried_past_the_brake(lab, travel, sign_in):
    tickets(1, "bad")
    bad = {"bad0"}
    closing(lab, bad=bad, brake_floor=10)
    run(lab)
    bad.clear()
    tickets(20)
    travel(minutes=5)
    run(lab)
    [failure] = open_exceptions(kind="record_failed")
    sign_in().post(f"/exceptions/{failure.pk}/retry/")
    serve(lab)
    assert (refs("closed"), failure.requests.get().result) == (
        set(),
        "Not tried: the pass is braked.",
    )


def test_records_that_arrive_after_the_count_wait_for_the_next_count(sweep, meanwhile):
    tickets(5)
    meanwhile(lambda: tickets(100, "flood", age=timedelta(minutes=2)))
    assert sweep().done == 5


def test_a_clock_that_jumps_a_day_ahead_for_one_tick_meets_the_brake(sweep, travel):
    tickets(50, age=timedelta(hours=-2))
    travel(days=1)
    assert sweep().status == "braked"
    travel(days=-1)
    assert (sweep().status, held(), refs("closed")) == ("ok", {}, set())


@pytest.mark.postgresql
@pytest.mark.parametrize("seconds", [90, -90])
def test_a_run_refuses_to_start_when_its_clock_differs_from_the_databases(sweep, seconds):
    tickets(1)
    with time_machine.travel(timezone.now() + timedelta(seconds=seconds)):
        ended = manage("sweep", "lab")
    assert (ended.code, refs("closed"), Run.objects.get().status) == (1, set(), "refused")
    assert "clock is" in ended.error


def test_a_run_refuses_to_start_while_migrations_are_pending(sweep):
    tickets(1)
    recorder = MigrationRecorder(connection)
    recorder.record_unapplied("lab", "0001_initial")
    try:
        with pytest.raises(Problem, match="1 migration pending"):
            sweep()
    finally:
        recorder.record_applied("lab", "0001_initial")
    assert refs("closed") == set()


def test_releasing_one_workspace_does_not_free_another_that_was_held_with_it(lab, sweep, sign_in):
    tickets(9, "a", "acme"), tickets(9, "b", "bolt")
    sweep()
    [hold] = open_exceptions(workspace__slug="acme")
    sign_in("operator").post(f"/exceptions/{hold.pk}/release/", {"count": 9, "note": "Ours only"})
    serve(lab), tickets(1, "anew", "acme"), sweep()
    assert ({ref[0] for ref in refs("closed")}, {ref[0] for ref in refs("open")}) == ({"a"}, {"b"})
    assert [hold.workspace.slug for hold in open_exceptions()] == ["bolt"]


def test_observing_in_one_workspace_does_not_free_another_that_was_held_with_it(sweep):
    tickets(9, "a", "acme"), tickets(9, "b", "bolt")
    sweep()
    Workspace.objects.filter(slug="acme").update(observing=True)
    assert (sweep().status, refs("closed")) == ("braked", set())


def test_failing_records_do_not_trip_the_brake_for_healthy_ones(lab):
    closing(lab, brake_floor=10, bad={f"t{n}" for n in range(10)})
    tickets(10), run(lab), tickets(1, "good"), run(lab)
    assert refs("closed") == {"good0"}
