"""One run of a sweep: take its lock, run its passes, and store the results."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from django.utils import timezone

from sweeps.db.retries import DatabaseUnavailable
from sweeps.db.sql import insert_all
from sweeps.engine import crashes, locks, preflight, totals
from sweeps.engine.run.plan import Plan
from sweeps.engine.run.turns import Turns
from sweeps.engine.run.work import Work
from sweeps.models import PassResult, Run
from sweeps.problems import Problem
from sweeps.text.errors import describe

SUSPECTS_SECONDS = 5  # Suspects get this long even when the budget is spent.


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
        where = f" It was running {' and '.join(each.in_progress)}." if each.in_progress else ""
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
    turns = Turns(lock, plan, record)
    try:
        turns.take()
        works = turns.works
        if plan.picks is None:
            _try_suspects(works, plan, max(turns.budget.left(), SUSPECTS_SECONDS))
        return [work.finish() for work in works]
    except locks.LockLost:
        for work in turns.works:
            if work.tries:
                work.tries.pipeline.abandon()
        raise
    finally:
        for work in turns.works:
            if work.tries:
                work.tries.pool.close()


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
    insert_all(results)
    totals.add_up(record, results)
