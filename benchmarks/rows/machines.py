"""Two runners, each with its own django-q2 cluster, on one PostgreSQL."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from uuid import uuid4

import psutil
from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ
from django_q.models import Schedule as Tick

from benchmarks.frame import processes, seeding
from benchmarks.frame.bench import Bench, Figures, Trial, require, row
from benchmarks.frame.databases import Database
from commerce.models import Grant
from sweeps.db import scope
from sweeps.declare.passes import catalog
from sweeps.engine.run import requests
from sweeps.models import Event, Run, RunLock, Runner, SweepException
from sweeps.runner import broker

SWEEP, WORKSPACE = "checkout", 1
MACHINES = ("east", "west")

# Both have this host's name, so the database stamps a run with its connection's name instead.
# It also draws out the expiry of a grant, so that a run can be met, or killed, in mid-batch.
_TRIGGERS = """
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.host = COALESCE(OLD.host, current_setting('application_name')); RETURN NEW;
END $$;
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON sweeps_run FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_sleep(2); RETURN NULL;
END $$;
CREATE TRIGGER linger AFTER UPDATE ON commerce_grant EXECUTE FUNCTION linger();
"""


@row("machines", "Two runners share the sweeps, and one is killed")
def machines(bench: Bench) -> None:
    data = bench.database(_seed)
    trials: dict[str, Trial] = {"sharing": partial(_share, ticks=bench.sized(30, least=3))}
    takeovers = {"killed while idle": False, "killed with the lock": True}
    if bench.scale >= 1:
        trials |= {name: partial(_take_over, holding=holds) for name, holds in takeovers.items()}
        bench.notes.append("A gap is from the kill, when a run falls due, to the survivor's run.")
    else:
        bench.notes.append("Takeovers wait for real timers, so they are measured only at scale 1.")
    bench.interleave({name: (data, trial) for name, trial in trials.items()})
    bench.notes.append("No two runs of a sweep overlapped, and each grant expired once.")
    for name in (name for name in takeovers if name in trials):
        longest = max(bench.figures[name]["s"])
        bench.at_most(f"longest gap when {name}", longest, 60, "s")  # The sweep's interval.


def _seed() -> None:
    seeding.fill_workspaces(1)
    connection.cursor().execute(_TRIGGERS)


def _share(database: Database, ticks: int) -> Figures:
    """Every sweep is queued each second, as its schedule would each minute."""
    with _runners(database) as runners:
        for tick in itertools.count():
            by_machine = Counter(Run.objects.filter(status="ok").values_list("host", flat=True))
            if tick >= ticks and set(by_machine) == set(MACHINES):
                break
            require(tick < ticks + 30, f"Only {', '.join(by_machine)} ever worked.")
            _add_due_grant()
            for sweep in catalog:
                broker.enqueue("run_sweep", sweep.name)
            time.sleep(1)
        broker.enqueue("run_sweep", SWEEP)
        runners[MACHINES[0]].wait_until(lambda: _all_expired() and _is_quiet())
        _audit()
    total = by_machine.total()
    return {"runs": total, "% by the less busy": 100 * min(by_machine.values()) / total}


def _take_over(database: Database, holding: bool) -> Figures:
    """Nobody clicks or queues anything after the kill: the survivor's own schedule has to act."""
    with _runners(database) as runners:
        _add_due_grant()
        if holding:
            broker.enqueue("run_sweep", SWEEP)
            runners[MACHINES[0]].wait_until(_is_in_mid_batch)
        last = Run.objects.filter(sweep=SWEEP).latest("pk")
        _kill(runners.pop(last.host))
        killed_at = timezone.now()
        is_held = RunLock.objects.held().filter(sweep=SWEEP).exists()
        require(is_held == holding and not _all_expired(), "The kill came at the wrong moment.")
        ticks = Tick.objects.filter(name=SWEEP).update(next_run=killed_at)
        require(ticks, "The sweep has no schedule.")

        [(name, survivor)] = runners.items()
        survivor.wait_until(lambda: _all_expired() and _is_quiet())
        following = Run.objects.filter(sweep=SWEEP, pk__gt=last.pk).earliest("pk")
        require(following.host == name, "The killed machine went on working.")
        _audit(killed_at)
        for line in survivor.output().splitlines():
            if "ERROR" in line:  # It may explain a long gap.
                print(f"  {name}: {line}")
    return {"s": (following.started_at - killed_at).total_seconds()}


@contextmanager
def _runners(database: Database) -> Iterator[dict[str, processes.Running]]:
    """Both are up, and have done the runs that they start with."""
    with ExitStack() as stack:
        runners = {
            name: stack.enter_context(
                processes.running(database.env() | {"PGAPPNAME": name}, "runner")
            )
            for name in MACHINES
        }
        for runner in runners.values():
            runner.wait_until(lambda: Runner.objects.count() == len(MACHINES) and _is_quiet())
        yield runners


def _kill(runner: processes.Running) -> None:
    """Every process at once, as when the machine loses power."""
    supervisor = psutil.Process(runner.process.pid)
    for process in [supervisor, *supervisor.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _add_due_grant() -> None:
    lapsed = timezone.now() - timedelta(minutes=1)
    with scope.within(WORKSPACE):
        Grant.objects.create(workspace_id=WORKSPACE, ref=str(uuid4()), valid_until=lapsed)


def _all_expired() -> bool:
    with scope.all_workspaces():
        return not Grant.objects.exclude(status=Grant.Status.EXPIRED).exists()


def _is_quiet() -> bool:
    """For a whole second, since a task is for a moment neither in the queue nor running."""
    for _ in range(10):
        if OrmQ.objects.exists() or RunLock.objects.held().exists() or requests.requested_sweeps():
            return False
        time.sleep(0.1)
    return True


def _is_in_mid_batch() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
        return cursor.fetchone() is not None


def _audit(killed_at: datetime | None = None) -> None:
    for sweep in catalog:
        runs = Run.objects.filter(sweep=sweep.name).order_by("started_at")
        for earlier, later in itertools.pairwise(runs):
            ended = earlier.finished_at or killed_at
            require(ended and ended <= later.started_at, f"{earlier} overlapped {later}.")
    with scope.all_workspaces():
        expiries = Event.objects.filter(kind="grant.expired").count()
        require(expiries == Grant.objects.count(), "A grant did not expire exactly once.")
        require(not SweepException.objects.exists(), "An exception was opened.")
