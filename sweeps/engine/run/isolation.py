"""A failing record never stops another.

A batch that raises is rolled back and halved. Each half gets its own transaction, because a
deferred constraint fails at commit, where no savepoint can catch it. Only a record that fails alone
spends an attempt.
"""

from functools import partial

from sweeps.db.retries import DatabaseUnavailable, read_all_workspaces
from sweeps.declare.context import Context
from sweeps.engine import backoff, claims, local
from sweeps.engine.breaker import Circuit
from sweeps.engine.crashes import CRASHES_TO_PARK, KillsItsProcess
from sweeps.engine.job import Job, Tally
from sweeps.engine.remote import conversation
from sweeps.engine.remote.calls import Task
from sweeps.journal.redaction import redacted
from sweeps.outcomes import Refused, Unavailable
from sweeps.text.errors import describe

MOST_SPLITS = 64  # Enough to find about ten bad records among 500.


class Batch:
    """Some records of one workspace, tried together and split up if that fails."""

    def __init__(self, job: Job, circuit: Circuit, workspace_id: int | None) -> None:
        self.job = job
        self.circuit = circuit
        self.workspace_id = workspace_id
        self.splits = 0

    def attempt(self, keys: list[str]) -> Task[Tally]:
        job, circuit, workspace_id = self.job, self.circuit, self.workspace_id
        try:
            if job.pass_.kind == "remote":
                exchange = conversation.Conversation(job, circuit, workspace_id, *keys)
                return (yield from exchange.run())
            return local.attempt(job, circuit, workspace_id, keys)
        except DatabaseUnavailable as error:
            return self._postpone(keys, f"The database could not save the change: {error}")
        except Unavailable as error:
            return self._wait_for_service(keys, error)
        except Exception as error:  # noqa: BLE001
            if len(keys) == 1:
                return self._blame(keys[0], error)
        return (yield from self._halve(keys))

    def _halve(self, keys: list[str]) -> Task[Tally]:
        if self.splits == MOST_SPLITS:
            return self._postpone(keys, "Its batch failed, so it will be tried alone.")
        self.splits += 1
        splits, middle = self.splits, len(keys) // 2
        first, rest = (yield from self.attempt(keys[:middle])), keys[middle:]
        # If the whole first half succeeded, the bad record is in the rest, so split that at once.
        rest_is_bad = first.done == middle and self.splits == splits and len(rest) > 1
        return first + (yield from (self._halve if rest_is_bad else self.attempt)(rest))

    def try_suspect(self, key: str) -> Task[Tally]:
        """Try a suspect, or park it after too many crashes. A try that ends resets its count."""
        row = backoff.rows(self.job, [key])
        count = read_all_workspaces(row.values_list("crashes", flat=True).first) or 0
        if count < CRASHES_TO_PARK:
            tally, crashes = (yield from self.attempt([key])), 0
        else:
            # A crash beyond the limit happened while parking the record, so skip `on_parked`.
            tally = self._blame(key, KillsItsProcess(), react=count == CRASHES_TO_PARK)
            crashes = CRASHES_TO_PARK - 1
        if tally.waiting or tally.failed:
            self.job.write(self.workspace_id, lambda context: row.update(crashes=crashes))
        return tally

    def _postpone(self, keys: list[str], why: str) -> Tally:
        """Postpone without spending an attempt.

        A batch's records are retried one by one in this run. A single record waits for the next.
        """
        alone = len(keys) == 1

        def change(context: Context) -> None:
            until = context.now + backoff.NEXT_RUN if alone else self.job.context.now
            backoff.postpone(self.job, self.workspace_id, keys, until, why)

        self.job.write(self.workspace_id, change)
        return Tally(waiting=int(alone))

    def _wait_for_service(self, keys: list[str], error: Unavailable) -> Tally:
        if error.outage is False:
            self.circuit.answered(keys)
        else:
            self.circuit.record_unavailable(keys, error)

        def change(context: Context) -> bool:
            rows = backoff.rows(self.job, keys)
            since = rows.values_list("unavailable_since", flat=True).first()
            if since and self.circuit.blames(since, context.now):
                return True
            until = context.now + max(error.retry_after or backoff.NEXT_RUN, backoff.NEXT_RUN)
            backoff.postpone(self.job, self.workspace_id, keys, until, describe(error))
            rows.filter(unavailable_since__isnull=True).update(unavailable_since=context.now)
            return False

        # Only a record that has waited before can be blamed, and such records are tried singly.
        if self.job.write(self.workspace_id, change):
            return self._blame(keys[0], error)
        return Tally(waiting=len(keys))

    def _blame(self, key: str, error: Exception, *, react: bool = True) -> Tally:
        if isinstance(error, Refused):
            self.circuit.answered([key])
        error = redacted(error, self.job.pass_.record_type)
        fail = partial(backoff.fail, self.job, self.workspace_id, key, error)
        try:
            self.job.write(
                self.workspace_id, partial(self._fail_and_react, key, error) if react else fail
            )
        except DatabaseUnavailable as database_error:
            return self._postpone(
                [key], f"The database could not save the change: {database_error}"
            )
        except Exception as second:
            if self.job.pass_.on_parked is None:
                raise
            # An error in `on_parked` must not keep the record from being parked and reported.
            second = redacted(second, self.job.pass_.record_type)
            error.add_note(f"on_parked failed too: {describe(second)}")
            self.job.write(self.workspace_id, fail)
        return Tally(failed=1)

    def _fail_and_react(self, key: str, error: Exception, context: Context) -> None:
        job, react = self.job, self.job.pass_.on_parked
        locked = (
            claims.lock(job.pass_, self.workspace_id, [key], skip_locked=False) if react else []
        )
        parked = backoff.fail(job, self.workspace_id, key, error, context)
        if react and parked and claims.any_due(job.pass_, locked, context):
            react(claims.fetch(job.pass_, key), error, context)
            if not claims.any_due(job.pass_, locked, context):
                # `on_parked` has dealt with the record, so drop any unanswered call. With no stored
                # call, a later use of the same key counts its age from `Call.sent_at`.
                conversation.forget(job.pass_, key)
