"""The only callables that the cluster's schedules and the supervisor ever queue."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import RawValue

from django.db import InterfaceError, OperationalError
from django.utils import timezone
from django.utils.module_loading import import_string

from sweeps.actions.bulk import running as bulk
from sweeps.db import scope
from sweeps.db.retries import DatabaseUnavailable
from sweeps.declare.context import Context
from sweeps.declare.passes import find_sweep
from sweeps.engine import locks, preflight
from sweeps.engine.locks import Busy
from sweeps.engine.run import requests, runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Run
from sweeps.monitoring import upkeep
from sweeps.problems import Problem
from sweeps.runner import jobs
from sweeps.scheduling import run_requests

logger = logging.getLogger(__name__)

# Shared with the forked workers, so that a shutdown ends a run after its current batch.
stopping = RawValue("b", 0)


def run_sweep(name: str) -> None:
    if (sweep := find_sweep(name)) is None or _is_stopping():
        return
    with _logging_errors():
        try:
            run = runs.run(Plan(sweep, Run.Trigger.SCHEDULE, stopping=_is_stopping))
        except Busy:
            # The lock's holder may be a retry or a crashed run, so request this run for later.
            with scope.within_background(None):
                run_requests.file(sweep, Run.Trigger.SCHEDULE, Context(timezone.now()))
            return
        upkeep.after(run)
        if (totals := run.totals)["due"]:
            counts = ", ".join(f"{count:,} {name}" for name, count in totals.items() if count)
            extra = {"run": run.pk, "sweep": name, "status": run.status, **totals}
            logger.info("%s: %s (%s)", run, run.status, counts, extra=extra)


def serve_requests(name: str) -> None:
    if sweep := find_sweep(name):
        with _logging_errors():
            # A scheduled run that found the lock taken is served here, so it needs its heartbeat.
            if run := requests.serve(sweep, _is_stopping):
                upkeep.after(run)
            bulk.serve(sweep, _is_stopping)


def run_job(name: str) -> None:
    if (job := jobs.registered.get(name)) and not _is_stopping():
        with _logging_errors():
            preflight.require_migrated()
            with locks.hold(job.lock):
                import_string(job.work)(_is_stopping)


def ping() -> None:
    """Does nothing. Its completion shows that the cluster still runs tasks."""


def _is_stopping() -> bool:
    return bool(stopping.value)


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Busy:
        logger.debug("The lock is taken, so the request waits.")
    except Problem as problem:
        logger.error("%s", problem)
    except (OperationalError, InterfaceError, DatabaseUnavailable) as error:
        logger.error("%s", preflight.database_problem(error))
