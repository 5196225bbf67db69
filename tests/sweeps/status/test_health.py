"""Guarantee 8: silence is an alarm."""

from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from sweeps import Context, Due, Service
from sweeps.actions import schedule_actions
from sweeps.declare.passes import catalog
from sweeps.models import Run, Schedule
from tests.lab.models import Ticket
from tests.support.product import ApplicationClient, run, tune
from tests.support.records.tickets import WorkspaceFactory, closing, tickets


@pytest.fixture
def only_lab(lab):
    catalog[:] = [lab]
    return lab


def health(name="lab"):
    response = ApplicationClient().get("/healthz/sweeps")
    return response.status_code, response.json()["sweeps"][name]


def test_a_sweep_goes_from_never_run_to_healthy_to_late(only_lab, travel):
    closing(only_lab)
    assert health() == (503, "never run")
    run(only_lab)
    travel(minutes=2)
    assert health() == (200, "healthy")
    travel(minutes=2)
    assert health() == (503, "late")


def test_lateness_follows_the_interval_set_in_admin(only_lab, travel):
    closing(only_lab)
    Schedule.objects.create(sweep="lab", minutes=30)
    run(only_lab)
    travel(minutes=45)
    assert health() == (200, "healthy")


def test_only_a_whole_finished_run_counts(only_lab):
    closing(only_lab)
    run(only_lab, only_workspace=WorkspaceFactory())
    Run.objects.create(sweep="lab", whole=True, started_at=timezone.now())
    assert health() == (503, "never run")


def test_many_interrupted_runs_do_not_hide_the_last_that_finished(only_lab):
    closing(only_lab)
    run(only_lab)
    died = {"sweep": "lab", "whole": True, "status": "interrupted", "started_at": timezone.now()}
    Run.objects.bulk_create(Run(**died) for _ in range(5))
    assert health() == (200, "healthy")


def test_a_run_made_under_tomorrows_clock_does_not_vouch_for_today(only_lab, travel):
    closing(only_lab)
    travel(days=1)
    run(only_lab)
    travel(days=-1)
    assert health()[0] == 503


def test_a_paused_sweep_raises_no_alarm(only_lab):
    closing(only_lab)
    Schedule.objects.create(sweep="lab", enabled=False)
    assert health() == (200, "paused")


def test_observing_and_unconfigured_are_states_of_their_own_that_can_still_be_late(
    only_lab, travel
):
    configured = [True]
    closing(only_lab, service=Service("post", configured=lambda: bool(configured)))
    tune("lab.close_tickets", mode="observing")
    run(only_lab)
    assert health() == (200, "observing")
    configured.clear()
    assert health() == (200, "unconfigured")
    travel(hours=1)
    assert health() == (503, "late")


def test_a_sweep_is_observing_while_every_workspace_is():
    WorkspaceFactory(observing=True)
    run("checkout")
    assert health("checkout")[1] == "observing"
    WorkspaceFactory(slug="live")
    assert health("checkout")[1] == "healthy"


def test_a_pass_that_fails_outright_three_runs_in_a_row_raises_the_alarm(only_lab):
    grace = [None]
    closing(only_lab, Due(Ticket, at="due_at", after=lambda _: grace[0], when={"": Q(state="a")}))
    states = [run(only_lab) and health() for _ in range(3)]
    assert states == [(200, "failing"), (200, "failing"), (503, "failing")]
    grace[0] = timedelta(0)
    run(only_lab)
    assert health() == (200, "healthy")


def test_failing_records_are_a_state_that_raises_no_alarm(only_lab, travel):
    tickets(1)
    closing(only_lab, bad={"t0"})
    for _ in range(3):
        travel(minutes=5)
        run(only_lab)
    assert health() == (200, "last run failed")


def test_the_process_route_answers_whatever_the_sweeps_do():
    response = ApplicationClient().get("/healthz")
    assert (response.status_code, response.json()) == (200, {"status": "ok"})


def test_a_failed_record_in_one_workspace_does_not_hide_the_brake_in_another(lab):
    closing(lab, bad=["t0"], brake_floor=5), tickets(2), tickets(40, "b", "bolt")
    result = run(lab)["close_tickets"]
    assert (result.failed, result.run.status) == (1, "failed")
    assert health()[1] == "braked"


@pytest.mark.parametrize("ends", ["by a click", "by itself"])
def test_a_sweep_that_is_resumed_is_late_only_counting_from_then(only_lab, travel, ends):
    closing(only_lab), run(only_lab)
    until = timezone.now() + timedelta(hours=4) if ends == "by itself" else None
    schedule_actions.pause(only_lab, until, Context(timezone.now()))
    travel(hours=4)
    if not until:
        schedule_actions.resume(only_lab, Context(timezone.now()))
    assert health() == (200, "starting")
    travel(minutes=4)
    assert health() == (503, "late")


def test_a_sweep_whose_runner_has_gone_is_stopped_before_it_is_late(only_lab):
    closing(only_lab), run(only_lab, trigger="schedule")
    assert health() == (200, "stopped")
