"""A real, supervised django-q2 cluster."""

import json
import signal
from datetime import timedelta

import psutil
import psycopg
import pytest
from django.db import connection
from django.utils import timezone
from django_q.models import Schedule as Tick

from commerce.models import Cart, Grant, Order
from sweepconsole.accounts.models import CacheEntry
from sweeps.models import Run, RunLock, Runner
from sweeps.runner import broker
from tests.lab.models import Ticket
from tests.support.installation import status
from tests.support.product import eventually, load
from tests.support.records.commerce import cart, counters, grant, order, stock
from tests.support.records.tickets import open_exceptions, refs, tickets
from tests.support.servers import postgres


def finished(sweep="checkout"):
    return Run.objects.filter(sweep=sweep, status="ok").count()


def test_it_sweeps_at_once_and_then_a_schedule_fires(installation):
    load(grant())
    installation.start("runner")
    eventually(lambda: finished() and finished("housekeeping") and Runner.objects.exists())
    assert Grant.objects.get().status == "expired"

    load(stock(), cart(), order())
    Tick.objects.filter(name="checkout").update(next_run=timezone.now() - timedelta(seconds=1))
    eventually(lambda: finished() == 2, seconds=120)
    assert (Cart.objects.get().status, Order.objects.get().status) == ("abandoned", "void")
    assert (counters(), set(Run.objects.values_list("trigger"))) == ((10, 0), {("schedule",)})
    assert Tick.objects.get(name="checkout").task  # django-q2's own note that it fired.
    assert not CacheEntry.objects.exists()  # Its statistics stay out of the database.


def cluster_of(runner):
    [main] = psutil.Process(runner.pid).children()
    [sentinel] = main.children()
    return {"main": [main], "sentinel": [sentinel], "workers": sentinel.children()}


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("victims", "blow", "complaint"),
    [
        ("main", signal.SIGKILL, "exited"),
        ("sentinel", signal.SIGKILL, "exited"),
        ("workers", signal.SIGSTOP, "stopped completing tasks"),
        ("sentinel", signal.SIGSTOP, "stopped completing tasks"),  # It is also the scheduler.
    ],
)
def test_a_dead_or_wedged_cluster_is_replaced_whole(installation, victims, blow, complaint):
    runner = installation.start("runner")
    eventually(
        lambda: finished() and not RunLock.objects.held().exists() and finished("housekeeping")
    )
    old = cluster_of(runner)
    for process in old[victims]:
        process.send_signal(blow)
    load(grant())
    eventually(lambda: Grant.objects.get().status == "expired", seconds=120)
    assert complaint in runner.output()
    assert not {each for group in old.values() for each in group} & set(installation.processes())


@pytest.mark.sqlite
@pytest.mark.parametrize(("role", "blow"), [("main", signal.SIGKILL), ("sentinel", signal.SIGSTOP)])
def test_a_broken_cluster_does_not_outlive_its_supervisor(installation, role, blow):
    runner = installation.start("runner")
    eventually(finished)
    [victim] = cluster_of(runner)[role]
    runner.send_signal(signal.SIGSTOP)  # So that neither sees the other go.
    victim.send_signal(blow)
    runner.kill()
    eventually(lambda: not installation.processes())


def test_a_shutdown_lets_the_current_record_commit_and_frees_the_lock(staged):
    tickets(50)
    gate = staged.folder / "t1.gate"
    gate.touch()
    runner = staged.start("runner")
    eventually((staged.folder / "t1.reached").exists)
    workers = cluster_of(runner)["workers"]
    runner.terminate()
    eventually((staged.folder / "stopping").exists)
    # On SQLite the held record can block the queue's reader, which django-q2 stops first.
    if connection.vendor == "postgresql":
        eventually(lambda: not set(workers) <= set(staged.processes()))  # The idle ones have left.
    gate.unlink()
    assert runner.wait(60) == 0
    assert refs("closed") == {"t0", "t1"}
    assert (RunLock.objects.held().count(), Runner.objects.count(), staged.processes()) == (
        0,
        0,
        [],
    )


@pytest.mark.sqlite
def test_a_record_that_kills_its_worker_is_parked_and_the_cluster_goes_on(staged):
    tickets(3)
    Ticket.objects.filter(ref="t2").update(ref="killer")
    staged.start("runner")
    latest = Run.objects.filter(sweep="staged").order_by("pk").last
    for crashes in (1, 2, 3):
        eventually(lambda: len(list(staged.folder.glob("*.died"))) == crashes)  # noqa: B023
        RunLock.objects.filter(sweep="staged").update(expires_at=None)  # As it would in 30 seconds.
        broker.enqueue("run_sweep", "staged")  # And the schedule, within a minute.
    eventually(lambda: latest().status == "failed")
    assert [each.record_ref for each in open_exceptions(parked=True)] == ["killer"]
    assert refs("closed") == {"t0", "t1"}


@pytest.mark.postgresql
def test_sweeps_resume_unaided_after_the_database_restarts(fresh):
    with postgres.Server() as server:
        fresh.env["DATABASE_URL"] = server.url(postgres.APPLICATION)
        assert "Set DATABASE_OWNER_URL" in fresh.manage("migrate").error
        fresh.env["DATABASE_OWNER_URL"] = server.url(postgres.OWNER)
        up = fresh.up()
        eventually(lambda: status(f"{up.url}/healthz/sweeps") == 200)
        server.stop()
        assert status(f"{up.url}/healthz") == status(f"{up.url}/healthz/sweeps") == 503
        eventually(lambda: "Waiting for the database" in up.output())
        server.start()
        assert fresh.manage("import_records", "-", stdin=json.dumps(grant())).code == 0
        eventually(lambda: "1 due, 1 done" in up.output(), seconds=180)
        assert fresh.manage("export_records", "--type", "grant").records[0]["status"] == "expired"
        assert fresh.manage("export_records", "--type", "exception").records == []
        assert (status(f"{up.url}/healthz"), "Traceback" in up.output()) == (200, False)

        with psycopg.connect(server.url(postgres.APPLICATION)) as plain:
            assert plain.execute("SELECT count(*) FROM commerce_grant").fetchone() == (0,)
