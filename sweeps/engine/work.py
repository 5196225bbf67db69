"""One pass within one run, in steps that the run may stop between.

If the pass itself fails, in one workspace or in all, that becomes one exception. The other
workspaces and passes go on.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import connection

from sweeps import exceptions
from sweeps.context import Context
from sweeps.controls import Controls
from sweeps.declarations import all_passes
from sweeps.engine import brake, faults, selection, tidying, turns, watching
from sweeps.engine.breaker import Circuit
from sweeps.engine.isolation import Batch
from sweeps.engine.job import Job, Tally
from sweeps.engine.survey import Survey
from sweeps.models import Backoff, PassResult, SweepException, Workspace

logger = logging.getLogger(__name__)

BULK_TURN = 500
SINGLE_TURN = 25
CHECKPOINT_SECONDS = 1.0
SQLITE_BREATHER = 0.12  # A waiting writer looks every 100 ms, and would otherwise never get in.


class Work:
    survey: Survey
    circuit: Circuit

    def __init__(self, job: Job, only: Workspace | None, *, limited: bool = True) -> None:
        self.job = job
        self.only = only
        self.limited = limited
        self.limit = job.context.settings.limit if limited else None
        self.workspace_limit = job.context.settings.limit_per_workspace if limited else None
        self.result = PassResult(pass_name=job.pass_.full_name)
        self.tally = Tally()
        self.tried: Counter[int | None] = Counter()
        self.untried: deque[turns.Line] = deque()
        self.error: Exception | None = None
        self.ready = False
        self.checked_at = time.monotonic()

    def steps(self) -> Iterator[None]:
        """Try the due records, yielding after each transaction's worth."""
        with self._contained():
            if faults.discover(self._look) and self._prepare():
                self.untried = faults.discover(partial(turns.untried, self.survey))
                yield from self._serve(self.untried, together=self.job.pass_.kind == "bulk")
                yield from self._serve(faults.discover(partial(turns.returning, self.survey)))

    def retry(self, key: str) -> Iterator[None]:
        """Try one record now, whatever its back-off, unless a pause or the brake forbids it."""
        workspace_id = self.only.pk if self.only else None
        with self._contained():
            faults.discover(self._look)
            if not self._prepare():
                return
            mine = Backoff.objects.filter(pass_name=self.result.pass_name, record_id=key)
            allowed = faults.discover(turns.past_the_brake(mine).exists)
            self.result = PassResult(pass_name=self.result.pass_name, due=1)
            if workspace_id in self.survey.verdict.held and not allowed:
                self.result.status = PassResult.Status.BRAKED
                return
            self.tally += Batch(self.job, self.circuit, workspace_id).attempt([key])
            yield

    def finish(self) -> PassResult:
        if self.ready:
            with self._contained():
                tidying.tidy(self.job, self.survey)
                self._note_outage()
        self._report_error()
        result = self.result
        for name, count in vars(self.tally).items():
            setattr(result, name, getattr(result, name) + count)
        untouched = result.due - result.done - result.skipped - result.failed
        if result.status == PassResult.Status.SKIPPED:
            result.waiting = max(untouched, 0)
        result.behind = self.ready and untouched - result.waiting > self.survey.observed
        if self.error:
            result.crashed, result.note = True, exceptions.describe(self.error)
        if self.error or result.failed:
            result.status = PassResult.Status.FAILED
        result.turns = [line.workspace_id for line in self.untried]
        return result

    def _look(self) -> bool:
        """Whether there is anything to do. For most passes in most runs, there is not."""
        self.survey = Survey.take(self.job.pass_, self.job.context, self.only, limited=self.limited)
        self.result = self.survey.result()
        return not self.survey.finds_nothing()

    def _prepare(self) -> bool:
        job, survey = self.job, self.survey
        if survey.halt:
            return False
        self.circuit = Circuit(job)
        for pk in survey.verdict.flagged.union(survey.verdict.held):
            if survey.covers(pk):
                job.write(pk, partial(brake.announce, job.pass_, survey.verdict, pk))
        for pk in survey.focus.flagged.union(survey.focus.counts):
            if survey.covers(pk):
                job.write(pk, partial(watching.announce, job.pass_, survey.focus, pk))
        self.ready = True
        return True

    def _serve(self, lines: deque[turns.Line], *, together: bool = False) -> Iterator[None]:
        while lines and self._room() != 0 and self._may_go_on():
            line = lines.popleft()
            size = self._turn_size(line, len(lines) + 1, together)
            if not (size and line.left):
                continue
            lines.append(line)
            with self._contained(dropping=line):
                keys = faults.discover(partial(line.take, size))
                for batch in [keys] if together and keys else [[key] for key in keys]:
                    if not (self._may_go_on() and self.survey.covers(line.workspace_id)):
                        line.left = 0
                        break
                    tally = Batch(self.job, self.circuit, line.workspace_id).attempt(batch)
                    self.tally += tally
                    self.tried[line.workspace_id] += tally.tried
                    yield

    def _room(self) -> int | None:
        return None if self.limit is None else self.limit - self.tally.tried

    def _turn_size(self, line: turns.Line, lines: int, together: bool) -> int:
        sizes = [1 if self.circuit.is_open else BULK_TURN if together else SINGLE_TURN]
        if (room := self._room()) is not None:
            sizes.append(max(room // lines, 1))
        if self.workspace_limit is not None:
            sizes.append(self.workspace_limit - self.tried[line.workspace_id])
        return min(sizes)

    def _may_go_on(self) -> bool:
        """A pause, or a switch to observing, stops a pass that is already at work."""
        if time.monotonic() - self.checked_at >= CHECKPOINT_SECONDS:
            if connection.vendor == "sqlite":
                time.sleep(SQLITE_BREATHER)
            self.survey.observing.update(faults.patiently(selection.observing_workspaces))
            if halt := faults.patiently(Controls).halt(self.job.pass_):
                self.result.status, self.ready = halt, False
            self.checked_at = time.monotonic()
        return self.ready and not self.circuit.blocks

    def _note_outage(self) -> None:
        if not self.circuit.is_open:
            return
        service = self.circuit.service
        sharing = [pass_.full_name for pass_ in all_passes() if pass_.service.name == service]
        waiting = Backoff.objects.filter(pass_name__in=sharing, unavailable_since__isnull=False)
        if not self.result.due and not faults.discover(waiting.exists):
            self.circuit.reset("No record is waiting for the service any more.")
        elif self.result.status == PassResult.Status.OK:
            self.result.status = PassResult.Status.SKIPPED
            self.result.note = f"{service} is unavailable. One record per run probes it."

    def _report_error(self) -> None:
        subject = exceptions.Subject(SweepException.PASS_FAILED, pass_name=self.job.pass_.full_name)

        def recovered(context: Context) -> None:
            exceptions.close(subject.open_exceptions(), "The pass ran again.", context)

        if self.error:
            self.job.write(None, partial(exceptions.report_error, subject, self.error))
        elif self.ready and not self.only and faults.discover(subject.open_exceptions().exists):
            self.job.write(None, recovered)

    @contextmanager
    def _contained(self, dropping: turns.Line | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001
            logger.error("%s failed: %s", self.job.pass_.full_name, exceptions.describe(error))
            faults.reconnect()
            self.error = self.error or error
            if dropping:
                dropping.left = 0
