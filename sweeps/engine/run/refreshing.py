"""Run each `Refresh` before its passes, even when they only observe, and in a dry run.

A refresh that fails stops only its own passes. One that finds its service unavailable opens the
same exception as a call would, and the run's other refreshes do not try that service.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from django.db import transaction

from sweeps.db import retries, scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.declare.refreshes import Change, Refresh
from sweeps.engine import outages
from sweeps.engine.job import Job
from sweeps.engine.run.plan import Plan
from sweeps.engine.totals import log_fields
from sweeps.journal import exceptions
from sweeps.models import Backoff, LaneBreaker, PassResult, SweepException, Workspace
from sweeps.outcomes import Unavailable
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe

logger = logging.getLogger(__name__)

MOST_REHEARSED = 30  # A dry run keeps its changes in memory.


@dataclass
class Refreshes:
    """The refreshes of one run."""

    plan: Plan
    obstacles: dict[Refresh, str] = field(default_factory=dict)  # Empty for those that worked.
    down: set[str] = field(default_factory=set)  # Names of services.

    def before(self, job: Job, settings: CurrentSettings) -> PassResult | None:
        """None if the pass may run, and otherwise its result."""
        if (refresh := _wanted(job.pass_, self.plan, settings)) is None:
            return None
        result = PassResult(pass_name=job.pass_.full_name, status=PassResult.Status.SKIPPED)
        if refresh not in self.obstacles:
            self.obstacles[refresh] = self._attempt(job, refresh, result)
        result.note = result.note or self.obstacles[refresh]
        return result if result.note else None

    def _attempt(self, job: Job, refresh: Refresh, result: PassResult) -> str:
        service = refresh.service.name if refresh.service else ""
        if service in self.down:
            return f"{service} is unavailable."
        home = Workspace.objects.filter(slug=job.pass_.sweep.workspace).values_list("pk", flat=True)
        workspace_id = retries.retry_transient(home.first) if job.pass_.sweep.workspace else None
        try:
            self._store(job, refresh)
        except Exception as error:  # noqa: BLE001
            retries.reconnect()
            about = log_fields(job, workspace_id)
            logger.error("%s failed: %s", refresh.name, describe(error), extra=about)
            if service and isinstance(error, Unavailable):
                self.down.add(service)
                job.write(workspace_id, partial(outages.begin, service, workspace_id, error))
                return f"{service} is unavailable."
            failed = SweepException.PASS_FAILED, workspace_id, job.pass_.full_name
            subject = exceptions.Subject(*failed, record_id=refresh.name)
            job.write(workspace_id, partial(exceptions.report_error, subject, error))
            result.status, result.pass_failed = PassResult.Status.FAILED, True
            result.note = describe(error)
            return f"Skipped, because {job.pass_.name} failed."
        _close_failures(job, refresh)
        if service:
            _close_outage(job, service, workspace_id)
        return ""

    def _store(self, job: Job, refresh: Refresh) -> None:
        """The refreshes share half of the run's time, which leaves the rest for their passes."""
        waiting = {each.refresh for each in self.plan.passes} - {None, *self.obstacles}
        until = time.monotonic() + job.seconds_left() / 2 / max(len(waiting), 1)
        for change in refresh.changes(job.context):
            job.write(change.workspace_id, change.apply)
            if change.is_progress and (time.monotonic() >= until or self.plan.stopping()):
                return


@dataclass
class Rehearsal:
    """The refreshes of one dry run."""

    plan: Plan
    changes: dict[Refresh, list[Change]] = field(default_factory=dict)

    @contextmanager
    def before(self, pass_: Pass, context: Context, settings: CurrentSettings) -> Iterator[str]:
        """Store the changes for the length of the block, and yield a note if some are left out."""
        refresh = _wanted(pass_, self.plan, settings)
        if refresh and refresh not in self.changes:
            self.changes[refresh] = list(islice(refresh.changes(context), MOST_REHEARSED))
        if not (changes := refresh and self.changes[refresh]):
            yield ""
            return
        with transaction.atomic(), scope.for_request(None):
            for change in changes:
                change.apply(context)
            yield "There may be more: a dry run stops early." * (len(changes) == MOST_REHEARSED)
            transaction.set_rollback(True)


def _wanted(pass_: Pass, plan: Plan, settings: CurrentSettings) -> Refresh | None:
    only = plan.only_workspace
    is_elsewhere = only is not None and only.slug != pass_.sweep.workspace
    is_paused = pass_.refresh and settings.halt(pass_) == PassResult.Status.PAUSED
    return None if is_elsewhere or is_paused or plan.picks is not None else pass_.refresh


def _close_failures(job: Job, refresh: Refresh) -> None:
    failures = SweepException.objects.open().filter(
        kind=SweepException.PASS_FAILED, record_id=refresh.name
    )
    for pk in retries.read_all_workspaces(
        lambda: set(failures.values_list("workspace", flat=True))
    ):
        job.write(pk, partial(exceptions.close, failures.filter(workspace=pk), "It worked again."))


def _close_outage(job: Job, service: str, workspace_id: int | None) -> None:
    """While a record waits for the service, only its call can tell: it may need another login."""
    lane = LaneBreaker.objects.filter(service=service, workspace=workspace_id, is_open=True)
    calling = [each.full_name for each in job.pass_.sweep.passes if each.service.name == service]
    waiting = Backoff.objects.unserved().filter(pass_name__in=calling)
    if retries.read_all_workspaces(lambda: lane.exists() and not waiting.exists()):
        job.write(workspace_id, partial(outages.reset, service, workspace_id, outages.ANSWERED))
