"""Run one pass from a test, through the real engine."""

from datetime import datetime

from django.utils import timezone

from sweeps.db import retries
from sweeps.declare.passes import all_passes, find_pass
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Attempt, Backoff, PassResult
from sweeps.text.wording import unknown

__all__ = ["run_pass"]


def run_pass(name: str, *, at: datetime | None = None, check: bool = True) -> PassResult:
    """Try each due record of `sweep.pass` once, now or at a later time, and return the counts.

    The engine catches errors, which would let a broken pass go unnoticed in a test. So with
    `check`, a failure or an unavailable service raises AssertionError.
    """
    if (pass_ := find_pass(name)) is None:
        raise LookupError(unknown("pass", name, (each.full_name for each in all_passes())))
    run = runs.run(Plan(pass_.sweep, only_passes=[pass_], drain=True, at=at or timezone.now()))
    result = run.results.get()
    if check and result.has_failures:
        failure = retries.read_all_workspaces(
            Attempt.objects.filter(run=run, succeeded=False).first
        )
        raise AssertionError(f"{name} failed.\n\n{failure.traceback if failure else result.note}")
    unserved = Backoff.objects.filter(pass_name=name, unavailable_since__isnull=False)
    if check and (waiting := retries.read_all_workspaces(unserved.first)):
        raise AssertionError(f"{name} found its service unavailable: {waiting.why}")
    return result
