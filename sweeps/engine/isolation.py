"""A failing record never stops another.

A batch that raises is rolled back and halved. Each half gets its own transaction, because a
deferred constraint fails at commit, where no savepoint can catch it. Only a record that fails alone
spends an attempt.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from sweeps.db.retries import DatabaseUnavailable, LockTimeout, read_all_workspaces
from sweeps.declare.context import Context
from sweeps.engine import backoff, claims
from sweeps.engine.breaker import Breakers
from sweeps.engine.job import Job, LaneId, Tally
from sweeps.journal.redaction import redacted
from sweeps.models import Operation
from sweeps.outcomes import Unavailable
from sweeps.text.errors import describe

MOST_SPLITS = 64  # Of a bulk pass's batch. Enough to find about ten bad records among 500.

Step: TypeAlias = Callable[[list[str]], None]  # One transaction for the records with these keys.


@dataclass
class Isolation:
    """Tries some of a lane's records together, and splits them up if that fails."""

    job: Job
    breakers: Breakers
    lane: LaneId
    count: Callable[[Collection[str], Tally], None]  # Told how the records ended.
    errors: int = 0
    splits: int = 0
    left_to_retry: int = 0  # Records of a bulk pass that this run should yet try one by one.

    @property
    def is_bulk(self) -> bool:
        return self.job.pass_.is_bulk

    def attempt(self, keys: list[str], step: Step) -> None:
        try:
            return step(keys)
        except Exception as error:  # noqa: BLE001
            self.errors += 1
            is_one_batch = self.is_bulk or len(keys) == 1
            if isinstance(error, DatabaseUnavailable) and (
                is_one_batch or not isinstance(error, LockTimeout)
            ):
                return self._postpone(keys, error)
            if isinstance(error, Unavailable) and is_one_batch:
                return self.wait_for_service(keys, error, time.monotonic())
            if len(keys) == 1:
                return self.blame(keys[0], error)
        return self._halve(keys, step)

    def _halve(self, keys: list[str], step: Step) -> None:
        if self.is_bulk and self.splits == MOST_SPLITS:
            return self._postpone(keys)
        self.splits += 1
        errors, middle = self.errors, len(keys) // 2
        self.attempt(keys[:middle], step)
        # If the whole first half succeeded, the bad record is in the rest, so split that at once.
        rest_is_bad = self.errors == errors and len(keys) - middle > 1
        return (self._halve if rest_is_bad else self.attempt)(keys[middle:], step)

    def _postpone(self, keys: list[str], reason: DatabaseUnavailable | None = None) -> None:
        """Postpone without spending an attempt.

        A bulk pass's batch is retried one by one in this run. Other records wait for the next.
        """
        job, retries_now = self.job, self.is_bulk and len(keys) > 1
        why = "Its batch failed, so it will be tried alone."
        if reason:
            why = f"The database could not save the change: {reason}"

        def change(context: Context) -> None:
            until = job.context.now if retries_now else context.now + backoff.NEXT_RUN
            backoff.postpone(job, self.lane.workspace_id, keys, until, why)

        job.write(self.lane.workspace_id, change)
        self.left_to_retry += len(keys) * retries_now
        self.count(keys, Tally(waiting=0 if retries_now else len(keys)))

    def wait_for_service(self, keys: list[str], error: Unavailable, asked_at: float) -> None:
        """Count the error against the breakers. The records wait, unless one is to blame."""
        job, breakers, lane = self.job, self.breakers, self.lane
        failing = backoff.rows(job, keys).exclude(unavailable_since=None)
        earlier = {each.record_id: each for each in read_all_workspaces(lambda: list(failing))}
        for key in keys:
            if error.outage is False:
                breakers.note_answer(job, lane, asked_at)
            else:
                breakers.note_failure(job, lane, error, asked_at, is_new=key not in earlier)
        is_down = breakers.is_down(lane)
        if not is_down:
            for each in earlier.values():
                each.single_out(breakers.closed_at(lane))
        wait = partial(
            backoff.wait_for_service, job, lane.workspace_id, keys, error, earlier, is_down
        )
        try:
            blamed = job.write(lane.workspace_id, wait)
        except DatabaseUnavailable as reason:
            self._postpone(keys, reason)
            return
        for key in keys:
            if key in blamed:
                self.blame(key, error)
            else:
                self.count([key], Tally(waiting=1))

    def blame(self, key: str, error: Exception, *, react: bool = True) -> None:
        job, workspace_id = self.job, self.lane.workspace_id
        error = redacted(error, job.pass_.record_type)
        fail = partial(backoff.fail, job, workspace_id, key, error)
        try:
            job.write(workspace_id, partial(self._fail_and_react, key, error) if react else fail)
        except DatabaseUnavailable as reason:
            return self._postpone([key], reason)
        except Exception as second:
            if job.pass_.on_parked is None:
                raise
            # An error in `on_parked` must not keep the record from being parked and reported.
            second = redacted(second, job.pass_.record_type)
            error.add_note(f"on_parked failed too: {describe(second)}")
            job.write(workspace_id, fail)
        return self.count([key], Tally(failed=1))

    def _fail_and_react(self, key: str, error: Exception, context: Context) -> None:
        job, react, workspace_id = self.job, self.job.pass_.on_parked, self.lane.workspace_id
        locked = claims.lock(job.pass_, workspace_id, [key], skip_locked=False) if react else []
        parked = backoff.fail(job, workspace_id, key, error, context)
        if react and parked and claims.any_due(job.pass_, locked, context):
            react(claims.fetch(job.pass_, key), error, context)
            if not claims.any_due(job.pass_, locked, context):
                # `on_parked` has dealt with the record, so drop any unanswered call. With no stored
                # call, a later use of the same key counts its age from `Call.sent_at`.
                Operation.objects.unanswered(job.pass_.full_name, [key]).delete()
