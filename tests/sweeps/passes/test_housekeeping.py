"""Guarantee 10: the engine's own history is bounded."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.db.models import F
from django.utils import timezone

from sweeps.db.sql import insert_from
from sweeps.models import Attempt, Cause, Event, Operation, PassResult, Run, RunRequest
from sweeps.models import SweepException as Exceptions
from tests.support import tables
from tests.support.product import load, run, serve, tune
from tests.support.records.commerce import order, payment, stock
from tests.support.records.tickets import OPEN, closing, open_exceptions, tickets
from tests.support.servers.gateway import charging


def test_old_history_goes_and_open_exceptions_survive_with_their_latest_attempt(
    lab, travel, sign_in
):
    tickets(2)
    bad = {"t0", "t1"}
    closing(lab, bad=bad)
    run(lab)
    bad.remove("t1")
    travel(minutes=2)
    sign_in().post(f"/exceptions/{open_exceptions()[0].pk}/retry/")
    serve(lab), run(lab)
    travel(days=401)
    results = run("housekeeping")
    assert {result.status for result in results.values()} == {"ok"}
    assert [each.record_ref for each in Exceptions.objects.all()] == ["t0"]
    assert (Attempt.objects.count(), Cause.objects.get().total) == (1, 2)
    assert {each.sweep for each in Run.objects.all()} == {"housekeeping"}
    assert (Event.objects.count(), RunRequest.objects.count()) == (0, 0)


def test_recent_history_stays(lab, travel):
    tickets(2)
    closing(lab, bad={"t0"})
    run(lab)
    travel(days=29)
    assert sum(result.done for result in run("housekeeping").values()) == 0


def test_a_retention_can_be_tuned(lab, travel):
    tickets(1)
    closing(lab)
    run(lab)
    tune("housekeeping.prune_events", after=timedelta(days=2))
    travel(days=3)
    assert run("housekeeping")["prune_events"].done == 1


def test_only_informational_exceptions_close_after_a_week_and_their_cause_goes_last(travel):
    load(stock(), order(payments=[payment(amount="5.00")]))
    run()
    travel(days=6)
    run("housekeeping")
    assert {each.kind for each in open_exceptions()} == {"window_expired", "refund_due"}
    travel(days=2)
    run("housekeeping")
    assert {each.kind for each in open_exceptions()} == {"refund_due"}
    travel(days=91)
    run("housekeeping")
    assert [cause.kind for cause in Cause.objects.all()] == ["refund_due"]


def test_an_unsettled_call_is_never_pruned(lab, gateway, travel):
    tickets(2)
    lab.remote(OPEN)(charging(gateway.url))
    gateway.broken_for = {"t1"}
    run(lab)
    travel(days=1000)
    run("housekeeping")
    assert Operation.objects.get().request == {"ref": "t1"}


def test_only_our_own_clusters_task_failures_are_pruned():
    tasks = apps.get_model("django_q", "Task").objects
    long_ago = timezone.now() - timedelta(days=31)
    for name in ("sweeps", "theirs"):
        tasks.create(id=name, cluster=name, started=long_ago, stopped=long_ago, success=False)
    run("housekeeping")
    assert tasks.get().cluster == "theirs"


@pytest.mark.slow
def test_90_days_of_minute_runs_shrink_to_the_retention():
    now = timezone.now()
    Run.objects.create(
        sweep="checkout", whole=True, status="ok", started_at=now - timedelta(seconds=30)
    )
    while (count := Run.objects.count()) < 90 * 24 * 60:  # Doubling, in the database.
        latest = Run.objects.order_by("-started_at")[: 90 * 24 * 60 - count]
        earlier = F("started_at") - timedelta(minutes=count)
        insert_from(Run, latest, sweep="checkout", whole=True, status="ok", started_at=earlier)
    tables.analyze("sweeps_run")
    oldest = Run.objects.order_by("started_at").first()
    PassResult.objects.create(run=oldest, pass_name="checkout.expire_grants")
    run("housekeeping", drain=True)
    assert 30 * 24 * 60 - 5 <= Run.objects.filter(sweep="checkout").count() <= 30 * 24 * 60
    assert not PassResult.objects.filter(pass_name="checkout.expire_grants").exists()


def test_a_sign_in_session_goes_once_it_has_expired(travel, sign_in):
    sign_in()
    run("housekeeping")
    assert Session.objects.count() == 1
    travel(days=30)
    assert (run("housekeeping")["prune_sessions"].done, Session.objects.count()) == (1, 0)
