"""One pass within one run, as steps that the run can stop between.

If the pass itself fails in a workspace, it continues in the other workspaces. Later passes still
run in that workspace, unless the sweep is chained.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from django.db import connection

from sweeps.db import retries
from sweeps.engine import brake, outages, selection, totals, watching
from sweeps.engine.job import Job, LaneId, Tally
from sweeps.engine.run import tidying
from sweeps.engine.run.dealing import lines, suspects
from sweeps.engine.run.dealing.dealer import Dealer, Progress
from sweeps.engine.run.dealing.tries import Shared, Tries
from sweeps.engine.run.pass_failures import Failures, find_failing_workspaces, without
from sweeps.engine.run.survey import Survey, has_leftovers
from sweeps.models import PassResult, Workspace
from sweeps.scheduling.settings import CurrentSettings

CHECKPOINT_SECONDS = 1.0
SQLITE_PAUSE_SECONDS = 0.12  # A waiting writer polls every 100 ms, and needs a gap to get the lock.
REPORT_SECONDS = 15
LOOK_AGAIN_SECONDS = 0.5  # How often a remote pass looks for records that have fallen due.


class Work:
    survey: Survey
    failures: Failures

    def __init__(
        self,
        job: Job,
        shared: Shared,
        settings: CurrentSettings,
        only: Workspace | None,
        earlier: Sequence["Work"],
    ) -> None:
        self.job = job
        self.shared = shared
        self.settings = settings
        self.only = only
        self.earlier_failures: list[Failures] = [
            each.failures for each in earlier if job.pass_.sweep.chained
        ]
        self.result = PassResult(pass_name=job.pass_.full_name)
        self.tries: Tries | None = None  # None while the pass has had nothing to do.
        self.failures = Failures(job)
        self.left_out: list[int | None] = []  # Workspaces where the rule's query fails.
        self.backlogs: dict[int | None, selection.Backlog] = {}
        self.ready = False
        self.checked_at = time.monotonic()
        self.look_at = self.checked_at + LOOK_AGAIN_SECONDS
        self.looked_at = job.context.now
        self.report_at = self.checked_at + REPORT_SECONDS

    @cached_property
    def dealer(self) -> Dealer:
        self.tries = Tries(self.job, self.shared, self.failures)
        return Dealer(self.tries, self.covers)

    def steps(self) -> Iterator[Progress]:
        """Try the due records. Even after `DONE`, a remote pass can go on with new ones."""
        with self.failures.contained():
            if self.take_survey() and self.prepare():
                self.dealer.add(retries.read_all_workspaces(partial(self._lines, self.survey)))
            while True:
                for progress in self.dealer.steps() if self.tries else ():
                    yield progress
                    self._take_up_new_records()
                    self._report_outages()
                yield Progress.DONE
                self._take_up_new_records()

    def _lines(self, survey: Survey) -> list[lines.Line]:
        return lines.untried(survey) + (lines.to_retry(survey) if survey.has_leftovers else [])

    def _take_up_new_records(self) -> None:
        """Add the records that have fallen due, so that they wait for no other's slow call."""
        job, began = self.job, time.monotonic()
        if job.pass_.kind != "remote" or not job.limited or began < self.look_at:
            return

        def read() -> list[lines.Line]:
            self.settings = self.settings.refreshed()
            survey = Survey.take(job.pass_, context, self.settings, self.only)
            survey = replace(survey, is_skipped=self._is_skipped)
            new = [each for each in lines.untried(survey) if not has_more(each.lane)]
            new += lines.to_retry(survey, after=self.looked_at) if survey.has_leftovers else []
            return [each for each in new if each.lane.workspace_id not in survey.braking.held]

        def has_more(lane: LaneId) -> bool:
            return self.tries is not None and self.tries.has_more(lane)

        context = job.fresh_context()
        if not self.survey.halt and (found := retries.read_all_workspaces(read)):
            self.dealer.add(replace(line, is_late=True) for line in found)
            self.ready = True
        self.looked_at = context.now
        # However long the survey takes, it gets at most a tenth of the time.
        self.look_at = began + max(LOOK_AGAIN_SECONDS, 10 * (time.monotonic() - began))

    def _report_outages(self) -> None:
        """During a long run too, though not at once: the next probe may yet close a breaker."""
        if (now := time.monotonic()) >= self.report_at:
            self.report_at = now + REPORT_SECONDS
            breakers = self.dealer.tries.breakers
            if any(each.changed for each in breakers):
                outages.save(self.job, breakers, self.survey.covers)

    def suspect_steps(self) -> Iterator[None]:
        """Try the suspects. They go last, so that another crash cannot starve the other records."""
        if self.ready and self.survey.has_leftovers:
            with self.failures.contained():
                read = partial(lines.to_retry, self.survey, suspects=True)
                if found := retries.read_all_workspaces(read):
                    tidying.tidy(self.job, self.survey)  # Some were done before the crash.
                    yield from suspects.try_each(self.dealer.tries, found, self.covers)

    def finish_calls(self, *, slow_calls_too: bool = True) -> None:
        if self.tries:
            with self.failures.contained():
                self.tries.finish_calls(slow_calls_too=slow_calls_too)

    def finish(self) -> PassResult:
        result, tally = self.result, sum(self._tallies.values(), Tally())
        if self.ready:
            with self.failures.contained():
                if self._has_leftovers():
                    tidying.tidy(self.job, self.survey, has_failed=tally.failed > 0)
        if self.tries:
            with self.failures.contained():
                self.tries.close()
                outages.save(self.job, self.tries.breakers, self.survey.covers)
                self._note_outage(self.tries)
            for lane in self.tries.lanes.values():
                # The survey counted those that stopped waiting, unless they were not due then.
                counted = min(
                    lane.stopped_waiting, self.survey.census.waiting[lane.id.workspace_id]
                )
                result.waiting -= counted
                result.due += lane.came_late + lane.stopped_waiting - counted
            result.turns = [lane.id.workspace_id for lane in self.dealer.rotation if lane.left]
        self.failures.report(self._where_it_ran())
        totals.log_tallies(self.job, self._tallies)
        for name, count in vars(tally).items():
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
        return result

    @property
    def _tallies(self) -> dict[int | None, Tally]:
        return self.tries.tallies if self.tries else {}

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

    def take_survey(self) -> bool:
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
        return retries.read_all_workspaces(self._read_survey)

    def _read_survey(self) -> bool:
        job = self.job
        survey = Survey.take(job.pass_, job.context, self.settings, self.only, limited=job.limited)
        self.survey = replace(survey, is_skipped=self._is_skipped)
        self.result, self.backlogs = survey.result(), survey.backlogs
        return not survey.idle

    def prepare(self) -> bool:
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

    def covers(self, workspace_id: int | None) -> bool:
        self._checkpoint()
        return self.ready and self.survey.covers(workspace_id)

    def _checkpoint(self) -> None:
        """Reread the settings, so that a pause or a switch to observing stops a running pass."""
        if time.monotonic() - self.checked_at >= CHECKPOINT_SECONDS:
            if connection.vendor == "sqlite":
                time.sleep(SQLITE_PAUSE_SECONDS)
            settings = retries.retry_transient(CurrentSettings)
            self.survey.observing.update(retries.retry_transient(lambda: settings.observing))
            if halt := settings.halt(self.job.pass_):
                self.result.status, self.ready = halt, False
                self.look_at = float("inf")
            self.checked_at = time.monotonic()

    def _note_outage(self, tries: Tries) -> None:
        breakers, result = tries.breakers, self.result
        if not breakers.default.whole.is_open:
            down = (lane for lane in tries.lanes.values() if breakers.of(lane.id).is_down(lane.id))
            result.waiting += sum(lane.waiting for lane in down)
        elif result.status == PassResult.Status.OK:
            result.status = PassResult.Status.SKIPPED
            result.note = f"{breakers.service.name} is unavailable. Each run tries a few records."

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
            max(backlog.count - self._tallies.get(pk, Tally()).tried, 0)
            for pk, backlog in self.backlogs.items()
            if self._is_skipped(pk)
        )
