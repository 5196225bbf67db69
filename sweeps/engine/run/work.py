"""One pass within one run, as steps that the run can stop between.

If the pass itself fails in a workspace, it continues in the other workspaces. Later passes still
run in that workspace, unless the sweep is chained.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from django.db import connection

from sweeps.db import retries
from sweeps.declare.passes import all_passes
from sweeps.engine import brake, selection, totals, watching
from sweeps.engine.job import Job, Pick, Tally
from sweeps.engine.locks import LockLost
from sweeps.engine.remote.calls import Task
from sweeps.engine.run import tidying, turns
from sweeps.engine.run.pass_failures import Failures, find_failing_workspaces, without
from sweeps.engine.run.serving import Serving
from sweeps.engine.run.survey import Survey, has_leftovers
from sweeps.engine.run.tries import Tries, Turn
from sweeps.models import Backoff, PassResult, Workspace
from sweeps.scheduling.settings import CurrentSettings

CHECKPOINT_SECONDS = 1.0
SQLITE_PAUSE_SECONDS = 0.12  # A waiting writer polls every 100 ms, and needs a gap to get the lock.


class Work:
    survey: Survey
    failures: Failures

    def __init__(
        self, job: Job, settings: CurrentSettings, only: Workspace | None, earlier: Sequence["Work"]
    ) -> None:
        self.job = job
        self.settings = settings
        self.only = only
        self.earlier_failures: list[Failures] = [
            each.failures for each in earlier if job.pass_.sweep.chained
        ]
        self.result = PassResult(pass_name=job.pass_.full_name)
        self.tries = Tries(job)
        self.untried: deque[turns.Line] = deque()
        self.failures = Failures(job)
        self.left_out: list[int | None] = []  # Workspaces where the rule's query fails.
        self.backlogs: dict[int | None, selection.Backlog] = {}
        self.ready = False
        self.checked_at = time.monotonic()

    def steps(self) -> Iterator[None]:
        """Try the due records, yielding after each batch."""
        with self.failures.contained():
            if self._take_survey() and self._prepare():
                self.untried = retries.read_all_workspaces(partial(turns.untried, self.survey))
                yield from self._serve(self.untried, together=self.job.pass_.kind == "bulk")
                if self._has_leftovers():
                    yield from self._serve(
                        retries.read_all_workspaces(partial(turns.to_retry, self.survey))
                    )

    def suspect_steps(self) -> Iterator[None]:
        """Try the suspects. They go last, so that another crash cannot starve the other records."""
        if self.ready and self.survey.has_leftovers:
            with self.failures.contained():
                if lines := retries.read_all_workspaces(
                    partial(turns.to_retry, self.survey, suspects=True)
                ):
                    tidying.tidy(self.job, self.survey)  # Some were done before the crash.
                    yield from self._serve(lines, suspects=True)

    @contextmanager
    def finishing_calls(self) -> Iterator[None]:
        """Wrap any steps in this, so that the run never moves on with a call under way."""
        try:
            yield
        except LockLost:
            self.tries.wait()  # The calls' answers are stored even without the lock.
            raise
        with self.failures.contained():
            self.tries.wait()

    def retry(self, picks: Iterable[Pick]) -> Iterator[None]:
        """Try the picked records now, ignoring back-off, unless a pause or the brake forbids it."""
        with self.failures.contained():
            self._take_survey()
            if not self._prepare():
                return
            self.result = PassResult(pass_name=self.result.pass_name)
            for pick in picks:
                self.result.due += 1
                self._checkpoint()
                if status := self._blocking_status(pick):
                    pick.on_outcome(status)
                else:
                    turn = Turn(pick.workspace_id, [pick.key])
                    self.tries.start(self._try_pick(pick, turn), turn, pick.key)
                yield

    def _blocking_status(self, pick: Pick) -> PassResult.Status | None:
        if not self.ready:
            return PassResult.Status(self.result.status)
        if not self.survey.covers(pick.workspace_id):
            observing = pick.workspace_id in self.survey.observing
            return PassResult.Status.OBSERVING if observing else PassResult.Status.FAILED
        if pick.workspace_id in self.survey.braking.held:
            backoff = Backoff.objects.filter(pass_name=self.result.pass_name, record_id=pick.key)
            if not retries.read_all_workspaces(turns.past_the_brake(backoff).exists):
                self.result.status = PassResult.Status.BRAKED
                return PassResult.Status.BRAKED
        return None

    def _try_pick(self, pick: Pick, turn: Turn) -> Task[None]:
        pick.on_outcome((yield from self.tries.attempt(turn, turn.keys)))

    def finish(self) -> PassResult:
        if self.ready:
            with self.failures.contained():
                if self._has_leftovers():
                    tidying.tidy(self.job, self.survey)
                self._note_outage()
        self.failures.report(self._where_it_ran())
        totals.log_tallies(self.job, self.tries.tallies)
        result = self.result
        for name, count in vars(self.tries.tally).items():
            setattr(result, name, getattr(result, name) + count)
        if result.status == PassResult.Status.SKIPPED:
            result.waiting = max(result.due - result.done - result.skipped - result.failed, 0)
        self._note_skips()
        result.behind = self.ready and result.untried > self.survey.observed + self.survey.held
        if self.failures:
            result.pass_failed, result.note = True, self.failures.note
        # A brake waits for a person, so a failed record elsewhere must not hide it.
        if self.failures or (result.failed and result.status != PassResult.Status.BRAKED):
            result.status = PassResult.Status.FAILED
        result.turns = [line.workspace_id for line in self.untried]
        return result

    def _where_it_ran(self) -> Callable[[int | None], bool] | None:
        """A test for the workspaces where the pass ran, whose earlier failures can be closed.

        An unconfigured pass only takes its survey, so a survey that works counts as running.
        """
        only_surveys = self.result.status == PassResult.Status.UNCONFIGURED
        if (self.ready or only_surveys) and self.survey.has_leftovers:
            return replace(self.survey, halt=None).covers
        return None

    def _has_leftovers(self) -> bool:
        return retries.read_all_workspaces(partial(has_leftovers, self.job.pass_))

    def _take_survey(self) -> bool:
        """Take the survey, leaving out any workspace that breaks it. False if the pass is idle."""
        try:
            return retries.read_all_workspaces(self._read_survey)
        except retries.DatabaseUnavailable:
            raise
        except Exception:
            if not (failing := find_failing_workspaces(self.job.pass_, self.job.context)):
                raise
        for pk, error in failing.items():
            if self.only is None or self.only.pk == pk:
                self.failures.add(pk, error)
        self.left_out = list(failing)
        self.job = replace(self.job, pass_=without(self.job.pass_, self.left_out))
        self.tries = Tries(self.job)
        return retries.read_all_workspaces(self._read_survey)

    def _read_survey(self) -> bool:
        job = self.job
        survey = Survey.take(job.pass_, job.context, self.settings, self.only, limited=job.limited)
        self.survey = replace(survey, is_skipped=self._is_skipped)
        self.result, self.backlogs = survey.result(), survey.backlogs
        return not survey.idle

    def _prepare(self) -> bool:
        job, survey = self.job, self.survey
        if survey.halt:
            return False
        for pk in survey.braking.reported.union(survey.braking.held):
            if survey.covers(pk):
                job.write(pk, partial(brake.announce, job.pass_, survey.braking, pk))
        for pk in survey.focus.reported.union(survey.focus.counts):
            if survey.covers(pk):
                job.write(pk, partial(watching.announce, job.pass_, survey.focus, pk))
        self.ready = True
        return True

    def _serve(self, lines: deque[turns.Line], **how: bool) -> Iterator[None]:
        serving = Serving(self.tries, self.failures, self._may_go_on, self.survey.covers, **how)
        return serving.serve(lines)

    def _may_go_on(self) -> bool:
        self._checkpoint()
        return self.ready and not self.tries.circuit.blocks

    def _checkpoint(self) -> None:
        """Reread the settings, so that a pause or a switch to observing stops a running pass."""
        if time.monotonic() - self.checked_at >= CHECKPOINT_SECONDS:
            if connection.vendor == "sqlite":
                time.sleep(SQLITE_PAUSE_SECONDS)
            settings = retries.retry_transient(CurrentSettings)
            self.survey.observing.update(retries.retry_transient(lambda: settings.observing))
            if halt := settings.halt(self.job.pass_):
                self.result.status, self.ready = halt, False
            self.checked_at = time.monotonic()

    def _note_outage(self) -> None:
        if not (circuit := self.tries.circuit).is_open:
            return
        service = circuit.service
        sharing = [pass_.full_name for pass_ in all_passes() if pass_.service.name == service]
        waiting = Backoff.objects.filter(pass_name__in=sharing, unavailable_since__isnull=False)
        if not self.result.due and not retries.read_all_workspaces(waiting.exists):
            circuit.reset("No record is waiting for the service any more.")
        elif self.result.status == PassResult.Status.OK:
            self.result.status = PassResult.Status.SKIPPED
            self.result.note = f"{service} is unavailable. Each run tries one record, to test it."

    def _is_skipped(self, workspace_id: int | None) -> bool:
        return workspace_id in self.left_out or any(
            workspace_id in each for each in self.earlier_failures
        )

    def _note_skips(self) -> None:
        broken = next(filter(None, self.earlier_failures), None)
        if broken is None or self.result.status != PassResult.Status.OK:
            return
        self.result.status = PassResult.Status.SKIPPED
        self.result.note = f"Skipped wherever {broken.pass_.name} failed."
        self.result.skipped += sum(
            max(backlog.count - self.tries.tallies.get(pk, Tally()).tried, 0)
            for pk, backlog in self.backlogs.items()
            if self._is_skipped(pk)
        )
