"""One run of a sweep: take its lock, share the time among its passes, and store the results."""

import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from sweeps.db.retries import DatabaseUnavailable, retry_transient
from sweeps.declare.context import SYSTEM
from sweeps.declare.passes import Pass, Sweep
from sweeps.engine import crashes, locks, preflight, totals
from sweeps.engine.job import Job, Pick
from sweeps.engine.run.budget import Budget
from sweeps.engine.run.work import Work
from sweeps.models import PassResult, Run, Workspace
from sweeps.problems import Problem
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe

SUSPECTS_SECONDS = 5  # Suspects get this long even when the budget is spent.


@dataclass(frozen=True)
class Plan:
    """What to run. The defaults are a whole run within the sweep's limits and budget."""

    sweep: Sweep
    trigger: Run.Trigger = Run.Trigger.COMMAND
    actor: str = SYSTEM
    only_passes: Sequence[Pass] | None = None
    only_workspace: Workspace | None = None
    picks: Iterable[Pick] | None = None  # For one pass: these records, and no others.
    drain: bool = False  # No limits and no budget: every due record is tried once.
    at: datetime | None = None  # For tests: the time to act at, whatever the clocks say.
    stopping: Callable[[], bool] = lambda: False
    progress: Callable[[Work], None] = lambda work: None

    @property
    def passes(self) -> list[Pass]:
        chosen = self.only_passes
        return [pass_ for pass_ in self.sweep.passes if chosen is None or pass_ in chosen]

    @property
    def whole(self) -> bool:
        return self.passes == self.sweep.passes and not self.only_workspace and self.picks is None


def run(plan: Plan) -> Run:
    """Raises `Busy` if another run holds the lock, and `Problem` if no run may start."""
    preflight.require_migrated()
    with locks.hold(plan.sweep.name) as lock:
        return run_under(lock, plan)


def run_under(lock: locks.Lock, plan: Plan) -> Run:
    record, crashed = lock.write(None, lambda: _begin(plan))
    try:
        if plan.at is None:
            preflight.require_clocks_agree()
        for each in crashed:
            crashes.find_crashed_records(lock, each, plan.at or timezone.now())
        results = _run_passes(lock, plan, record)
    except BaseException as error:
        refused = isinstance(error, Problem)
        record.status = Run.Status.REFUSED if refused else Run.Status.INTERRUPTED
        record.error = describe(error)
        # If even this cannot be stored, the next run marks this one as interrupted.
        with suppress(locks.LockLost, DatabaseUnavailable):
            if isinstance(error, SystemExit):  # From a pass, or from the runner's time-out.
                crashes.find_crashed_records(lock, record, plan.at or timezone.now())
            lock.write(None, lambda: _end(record, []))
        raise
    record.status = status_of(results)
    lock.write(None, lambda: _end(record, results))
    return record


def status_of(results: Sequence[PassResult]) -> Run.Status:
    statuses = {result.status for result in results}
    if any(result.has_failures for result in results):
        return Run.Status.FAILED
    if PassResult.Status.BRAKED in statuses:
        return Run.Status.BRAKED
    return Run.Status.PAUSED if statuses == {PassResult.Status.PAUSED} else Run.Status.OK


def _begin(plan: Plan) -> tuple[Run, list[Run]]:
    """Store the new run. Any other "running" run has crashed, as we hold the lock: return those."""
    crashed = list(Run.objects.filter(sweep=plan.sweep.name, status=Run.Status.RUNNING))
    for each in crashed:
        where = f" It was running {each.in_progress['pass']}." if each.in_progress else ""
        Run.objects.filter(pk=each.pk).update(
            status=Run.Status.INTERRUPTED,
            error=f"The process died, or lost its lock.{where}",
            in_progress=None,
        )
    record = Run.objects.create(
        sweep=plan.sweep.name,
        trigger=plan.trigger,
        actor=plan.actor,
        host=socket.gethostname(),
        whole=plan.whole,
        started_at=preflight.database_clock(),
    )
    return record, crashed


def _run_passes(lock: locks.Lock, plan: Plan, record: Run) -> list[PassResult]:
    """Give each pass an equal share of the time left, and repeat while time and work remain."""
    settings = CurrentSettings()
    interval = None if plan.drain else settings.interval(plan.sweep)
    gives_way = plan.picks is None and plan.trigger != Run.Trigger.COMMAND
    budget = Budget(plan.sweep, interval, gives_way=gives_way)
    started: dict[Pass, tuple[Work, Iterator[None]]] = {}
    used: dict[str, Counter[int | None]] = defaultdict(Counter)

    def start(pass_: Pass) -> tuple[Work, Iterator[None]]:
        nonlocal settings
        settings = retry_transient(settings.refreshed)
        context = settings.context(pass_, plan.at or timezone.now(), actor=plan.actor, run=record)
        shared = used[pass_.phase or pass_.full_name]
        has_watchdog = plan.at is None  # A test may be stopped in a debugger.
        job = Job(pass_, lock, record, context, not plan.drain, has_watchdog, shared)
        earlier = [work for work, _ in started.values()]
        work = Work(job, settings, plan.only_workspace, earlier)
        return work, work.steps() if plan.picks is None else work.retry(plan.picks)

    def has_more_after(pass_: Pass, sharing: int) -> bool:
        """Run the pass for one of `sharing` equal shares of time. True if it did not finish."""
        began = time.monotonic()
        if pass_ not in started:
            started[pass_] = start(pass_)
        work, steps = started[pass_]
        with work.finishing_calls():
            for _ in steps:
                plan.progress(work)
                spent = time.monotonic() - began
                if spent >= (spent + budget.left()) / sharing or plan.stopping():
                    return True
        return False

    unfinished = plan.passes
    while unfinished:
        unfinished = [
            pass_
            for place, pass_ in enumerate(unfinished)
            if has_more_after(pass_, len(unfinished) - place)
        ]
        if budget.left() <= 0 or plan.stopping():
            break
    works = [work for work, _ in started.values()]
    if plan.picks is None:
        _try_suspects(works, plan, max(budget.left(), SUSPECTS_SECONDS))
    return [work.finish() for work in works]


def _try_suspects(works: list[Work], plan: Plan, seconds: float) -> None:
    until = time.monotonic() + seconds
    for work in works:
        if plan.stopping():
            return
        for _ in work.suspect_steps():
            plan.progress(work)
            if time.monotonic() >= until or plan.stopping():
                return


def _end(record: Run, results: list[PassResult]) -> None:
    record.finished_at, record.in_progress = preflight.database_clock(), None
    record.save()
    for result in results:
        result.pk, result.run = None, record
    PassResult.objects.bulk_create(results)
    totals.add_up(record, results)
