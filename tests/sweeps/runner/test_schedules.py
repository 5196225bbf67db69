"""django-q2's own scheduler and broker, driven in this process so that time can be moved."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ
from django_q.models import Schedule as Tick
from django_q.scheduler import scheduler
from django_q.tasks import async_task

from commerce.models import RequestKey
from sweeps.declare.passes import catalog
from sweeps.engine import locks
from sweeps.engine.run import requests
from sweeps.models import Run, Schedule
from sweeps.runner import CLUSTER, broker, schedules, tasks
from sweeps.scheduling.settings import CurrentSettings
from tests.support.product import as_application, load, run, serve
from tests.support.records.commerce import minutes, record

SWEEPS = sorted(sweep.name for sweep in catalog)


def tick():
    """What the supervisor and the scheduler do. Returns the sweeps that were queued."""
    schedules.sync(timezone.now())
    scheduler()
    queued = [row.task["args"][0] for row in OrmQ.objects.all()]
    OrmQ.objects.all().delete()
    return queued


def test_schedules_are_seeded_from_the_registry():
    tick(), tick()
    assert sorted(Tick.objects.values_list("name", "minutes")) == [
        ("attention", 15),
        ("checkout", 1),
        ("deliveries", 1),
        ("fulfillment", 1),
        ("housekeeping", 60),
        ("queries", 5),
        ("reconciler", 1),
        ("reservations", 5),
    ]
    assert {row.func for row in Tick.objects.all()} == {"sweeps.runner.tasks.run_sweep"}


def test_after_six_hours_off_each_sweep_runs_once(travel):
    tick()
    travel(hours=6, seconds=5)
    assert (sorted(tick()), tick()) == (SWEEPS, [])


def test_after_a_clock_jump_the_schedule_is_not_stuck_in_tomorrow(travel):
    tick()
    travel(days=1)
    tick()
    travel(days=-1)
    assert sorted(tick()) == SWEEPS


@pytest.mark.parametrize(
    "damage",
    [
        {"args": "(("},
        {"kwargs": "[1]"},
        {"schedule_type": "C", "cron": "nonsense"},
        {"func": "os.getpid", "hook": "os.getpid"},
        {"next_run": None},
    ],
)
def test_a_malformed_row_is_repaired_and_stops_no_sweep(travel, damage):
    tick()
    Tick.objects.filter(name="checkout").update(**damage)
    Tick.objects.create(name="stray", cluster=CLUSTER, func="os.getpid", args="((")
    travel(minutes=61)
    assert sorted(tick()) == SWEEPS
    assert Tick.objects.values_list("func", "hook").get(name="checkout")[1] is None
    assert Tick.objects.get(name="stray").repeats == 0


def test_settings_saved_every_minute_do_not_delay_a_five_minute_sweep(travel):
    queued = Counter()
    for _ in range(16):
        Schedule(sweep="checkout", minutes=5).save()
        queued.update(tick())
        travel(minutes=1, seconds=1)
    assert queued["checkout"] == 3


def test_a_shorter_interval_and_turning_off_take_effect(travel):
    tick()
    Schedule.objects.create(sweep="checkout", enabled=False)
    Schedule.objects.create(sweep="housekeeping", minutes=2)
    travel(minutes=3)
    assert sorted(tick()) == ["deliveries", "fulfillment", "housekeeping", "reconciler"]


def test_two_supervisors_that_start_together_do_not_delete_each_others_rows(monkeypatch):
    interval, rivals = CurrentSettings.interval, []

    def once_the_other_has_made_its_rows(current, sweep):
        monkeypatch.setattr(CurrentSettings, "interval", interval)
        schedules.sync(timezone.now())
        rivals.extend(Tick.objects.values_list("pk", flat=True))
        return interval(current, sweep)

    monkeypatch.setattr(CurrentSettings, "interval", once_the_other_has_made_its_rows)
    schedules.sync(timezone.now())
    assert Tick.objects.filter(pk__in=rivals).count() == len(SWEEPS)
    schedules.sync(timezone.now())
    assert sorted(Tick.objects.values_list("pk", flat=True)) == sorted(rivals)


def test_rows_of_removed_sweeps_and_duplicates_go_and_other_clusters_are_left_alone():
    tick()
    for name in ("checkout", "removed"):
        Tick.objects.create(name=name, cluster=CLUSTER, func="sweeps.runner.tasks.run_sweep")
    Tick.objects.create(name="theirs", func="os.getpid")
    assert tick() == []
    names = Tick.objects.filter(repeats=-1).values_list("name", flat=True)
    assert sorted(names) == [*SWEEPS, "theirs"]


def test_with_workers_stuck_one_task_waits_per_sweep(travel):
    schedules.sync(timezone.now())
    for _ in range(70):
        travel(minutes=1, seconds=1)
        scheduler()
    assert OrmQ.objects.count() == len(SWEEPS)


def test_a_task_that_kills_its_worker_is_not_delivered_again_but_other_tasks_are(travel):
    broker.enqueue("run_sweep", "checkout")
    async_task("os.getpid")
    travel(seconds=1)
    taker = broker.SweepBroker(CLUSTER)
    for _ in range(4):
        taker.dequeue()
    assert [
        row.task["func"]
        for row in OrmQ.objects.filter(lock__gt=timezone.now() + timedelta(minutes=1))
    ] == ["os.getpid"]
    assert OrmQ.objects.count() == 1


@pytest.mark.postgresql
def test_a_connection_dropped_in_mid_poll_costs_the_queue_one_poll(monkeypatch):
    def drop(execute, *query):
        execute("SELECT pg_terminate_backend(pg_backend_pid())", None, *query[2:])

    monkeypatch.setattr(broker, "RECONNECT_SECONDS", 0)
    broker.enqueue("run_sweep", "checkout")
    taker = broker.SweepBroker(CLUSTER)
    monkeypatch.setattr(taker.pinging, "next_at", float("inf"))
    with connection.execute_wrapper(drop):
        assert taker.dequeue() == []
    [(_, payload)] = taker.dequeue()
    assert OrmQ(payload=payload).task["args"] == ("checkout",)


def test_a_tick_that_finds_the_lock_taken_is_owed_once():
    with locks.hold("checkout"):
        tasks.run_sweep("checkout"), tasks.run_sweep("checkout")
        assert requests.requested_sweeps() == set()
    assert requests.requested_sweeps() == {"checkout"}
    serve()
    assert (Run.objects.get().trigger, requests.requested_sweeps()) == ("schedule", set())


def test_six_hours_off_across_three_at_night_make_one_run_of_each_sweep_and_the_purge(travel):
    travel(seconds=(datetime(2031, 5, 3, 23, tzinfo=UTC) - timezone.now()).total_seconds())
    load(record("request_key", key="claim", expires_at=minutes(-1)))
    tick(), run()
    assert RequestKey.objects.exists()
    Run.objects.all().delete()
    travel(hours=6)
    with as_application():
        for name in tick() + tick():
            tasks.run_sweep(name)
    assert sorted(Run.objects.values_list("sweep", "status")) == [(name, "ok") for name in SWEEPS]
    assert not RequestKey.objects.exists()
