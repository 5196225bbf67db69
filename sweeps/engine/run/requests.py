"""Start the runs that have been requested, and store each request's result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from sweeps.db import retries
from sweeps.declare.passes import Sweep, find_pass
from sweeps.engine import locks, preflight
from sweeps.engine.job import Pick
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Backoff, PassResult, Run, RunLock, RunRequest
from sweeps.problems import Problem


def requested_sweeps() -> set[str]:
    """The names of the sweeps that have an unfinished request, and whose lock is free."""
    pending = _unfinished().exclude(sweep__in=RunLock.objects.held().values("sweep"))
    return retries.read_all_workspaces(lambda: set(pending.values_list("sweep", flat=True)))


def serve(sweep: Sweep, stopping: Callable[[], bool] = lambda: False) -> Run | None:
    """Run the sweep's unfinished requests, and return the last whole run among them, if any.

    Raises `Busy` if another run holds the lock. Requests that arrive meanwhile wait for the next
    call.
    """
    pending = _unfinished().filter(sweep=sweep.name).select_related("workspace", "exception")
    if not retries.read_all_workspaces(pending.exists):
        return None
    preflight.require_migrated()
    with locks.hold(sweep.name) as lock:
        whole = Run.objects.filter(sweep=sweep.name, whole=True).order_by("-pk")
        before = whole.first()
        for request in retries.read_all_workspaces(lambda: list(pending.order_by("pk"))):
            if stopping():
                break
            if request.started_at:
                # An automatic retry could crash one worker after another.
                result = "Interrupted: the process stopped before it finished."
            else:
                _update(lock, request, started_at=timezone.now())
                result = _run(lock, sweep, request, stopping)
            _update(lock, request, finished_at=timezone.now(), result=result)
        return latest if (latest := whole.first()) != before else None


def _unfinished() -> QuerySet[RunRequest]:
    return RunRequest.objects.filter(finished_at__isnull=True)


def _update(lock: locks.Lock, request: RunRequest, **values: Any) -> None:
    lock.write(request.workspace_id, lambda: _unfinished().filter(pk=request.pk).update(**values))


def _run(lock: locks.Lock, sweep: Sweep, request: RunRequest, stopping: Callable[[], bool]) -> str:
    trigger = Run.Trigger(request.trigger)
    plan = partial(Plan, sweep, trigger, request.actor, only_workspace=request.workspace)
    try:
        pass_ = find_pass(request.pass_name)
        if request.pass_name and pass_ is None:
            return "Not tried: its pass no longer exists."
        passes = [pass_] if pass_ else None
        if request.exception is None:
            run = runs.run_under(lock, plan(only_passes=passes, stopping=stopping))
            left = " Some records are left for the next run."
            return (
                f"The run ended as {run.status}.{left * run.results.filter(behind=True).exists()}"
            )
        key = request.exception.record_id
        picks = [Pick(request.workspace_id, key)]
        run = runs.run_under(lock, plan(only_passes=passes, picks=picks))
        return _outcome(run.results.first(), key)
    except Problem as problem:
        return str(problem)


def _outcome(result: PassResult | None, key: str) -> str:
    if result is None or result.pass_failed:
        return "Not tried: the pass itself failed."
    if result.done:
        return "Repaired."
    if result.failed:
        return "Failed again."
    backoff = Backoff.objects.filter(pass_name=result.pass_name, record_id=key)
    why = retries.read_all_workspaces(backoff.values_list("why", flat=True).first)
    if result.skipped:
        return "Not tried: somebody else has it locked." if why else "It was no longer due."
    if result.status in (PassResult.Status.OK, PassResult.Status.SKIPPED):
        return f"Waiting: {why}"
    return f"Not tried: the pass is {result.status}."
