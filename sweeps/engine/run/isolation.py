"""A failing record never stops another.

A batch that raises is rolled back and halved, each half in a transaction of its own, because a
deferred constraint fails at commit, where no savepoint can catch it. Only a record that fails
alone is blamed.
"""

from functools import partial

from sweeps.db.retries import Blameless, discover
from sweeps.declare.context import Context
from sweeps.engine import backoff, claims, local
from sweeps.engine.breaker import Circuit
from sweeps.engine.crashes import DEATHS_TO_PARK, KillsItsProcess
from sweeps.engine.job import Job, Tally
from sweeps.engine.remote import conversation
from sweeps.engine.remote.calls import Task
from sweeps.journal.redaction import redacted
from sweeps.outcomes import Refused, Unavailable
from sweeps.text.errors import describe

MOST_SPLITS = 64  # Enough to find about ten bad records among 500.


class Batch:
    """Some records of one workspace, tried together for as long as that works."""

    def __init__(self, job: Job, circuit: Circuit, workspace_id: int | None) -> None:
        self.job = job
        self.circuit = circuit
        self.workspace_id = workspace_id
        self.splits = 0

    def attempt(self, keys: list[str]) -> Task[Tally]:
        job, circuit, workspace_id = self.job, self.circuit, self.workspace_id
        try:
            if job.pass_.kind == "remote":
                return (
                    yield from conversation.Conversation(job, circuit, workspace_id, *keys).hold()
                )
            return local.attempt(job, circuit, workspace_id, keys)
        except Blameless as error:
            return self._set_aside(keys, f"The database could not take the change: {error}")
        except Unavailable as error:
            return self._wait_for_service(keys, error)
        except Exception as error:  # noqa: BLE001
            if len(keys) == 1:
                return self._blame(keys[0], error)
        return (yield from self._halve(keys))

    def _halve(self, keys: list[str]) -> Task[Tally]:
        if self.splits == MOST_SPLITS:
            return self._set_aside(keys, "Its batch failed, so it will be tried alone.")
        self.splits += 1
        splits, middle = self.splits, len(keys) // 2
        first, rest = (yield from self.attempt(keys[:middle])), keys[middle:]
        # If the first half went through whole, the fault is in the rest, which need not show it.
        is_there = first.done == middle and self.splits == splits and len(rest) > 1
        return first + (yield from (self._halve if is_there else self.attempt)(rest))

    def try_suspect(self, key: str) -> Task[Tally]:
        """A try that the process survives clears the record, whatever its outcome."""
        row = backoff.rows(self.job, [key])
        count = discover(row.values_list("deaths", flat=True).first) or 0
        if count < DEATHS_TO_PARK:
            tally, left = (yield from self.attempt([key])), 0
        else:
            # With more deaths than it takes, the reaction to parking is what kills.
            tally = self._blame(key, KillsItsProcess(), react=count == DEATHS_TO_PARK)
            left = DEATHS_TO_PARK - 1
        if tally.waiting or tally.failed:
            self.job.write(self.workspace_id, lambda context: row.update(deaths=left))
        return tally

    def _set_aside(self, keys: list[str], why: str) -> Tally:
        """Several records come back singly later in this run; a single one waits for the next."""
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
            self.circuit.struck(keys, error)

        def change(context: Context) -> bool:
            rows = backoff.rows(self.job, keys)
            since = rows.values_list("unavailable_since", flat=True).first()
            if since and self.circuit.blames(since, context.now):
                return True
            until = context.now + max(error.retry_after or backoff.NEXT_RUN, backoff.NEXT_RUN)
            backoff.postpone(self.job, self.workspace_id, keys, until, describe(error))
            rows.filter(unavailable_since__isnull=True).update(unavailable_since=context.now)
            return False

        # Only a record that has waited before can be blamed, and those are tried singly.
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
        except Blameless as obstacle:
            return self._set_aside([key], f"The database could not take the change: {obstacle}")
        except Exception as second:
            if self.job.pass_.on_parked is None:
                raise
            # A broken reaction must not keep the record from being parked and shown.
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
                # The reaction has taken the record over, and with it a call that got no answer.
                # With no row left to say how that ended, a later use of its key keeps its age.
                conversation.forget(job.pass_, key)
