"""The transactions that prepare and settle a batch of one lane's records.

The engine's own statements do not depend on the batch's size. A pass with `prepare_all` and
`settle_all` gets the whole batch, and any other has its `prepare` and `settle` called in a loop.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from sweeps.declare.context import Context
from sweeps.declare.services import Answered, Call
from sweeps.engine import backoff, claims
from sweeps.engine.job import Job, LaneId, Tally
from sweeps.engine.remote import operations
from sweeps.engine.remote.exchange import Exchange, as_json
from sweeps.models import Operation
from sweeps.outcomes import GiveUp, Later

MOST_CALLS = 20  # Per record and run. It stops a pass whose steps loop forever.

_SKIPPED = Tally(skipped=1)


@dataclass(frozen=True)
class _Step:
    """What a record's `prepare` or `settle` returned."""

    key: str
    ref: str
    steps: Any
    outcome: object
    is_audited: bool  # It wrote an event.
    calls_made: int = 0


@dataclass
class Batch:
    """One transaction. Once it has committed, each record is in `ended` or in `going_on`."""

    job: Job
    lane: LaneId
    context: Context
    ended: dict[str, Tally] = field(default_factory=dict)
    going_on: list[Exchange] = field(default_factory=list)
    released: int = 0

    def prepare(self, keys: list[str]) -> None:
        pass_ = self.job.pass_
        if pass_.service.at_least_once:
            Operation.objects.unanswered(pass_.full_name, keys).delete()
        locked = claims.lock(pass_, self.lane.workspace_id, keys)
        # The workspace may have changed its connection since the run sorted records into lanes.
        routes = claims.connections(pass_, locked)
        locked = [pk for pk in locked if routes[pk] == self.lane.connection_id]
        due = claims.still_due(pass_, locked, self.context)
        self.ended = dict.fromkeys(keys, _SKIPPED)
        if unfinished := operations.unfinished(pass_name=pass_.full_name, keys=keys):
            self._resume(unfinished, claims.refs(pass_, locked), due)
        resumed = {each.record_id for each in unfinished}
        fresh = {key: due[key] for key in keys if key in due and key not in resumed}
        if pass_.is_set_based:
            self._advance(self._prepare_together(fresh), are_due=True)
        else:
            self._advance(self._prepare_singly(fresh))

    def _resume(self, calls: list[Operation], locked: dict[str, str], due: dict[str, str]) -> None:
        unsent = [each for each in calls if each.is_unsent and each.record_id in locked]
        operations.mark(unsent, is_unsent=False)
        for operation in calls:
            if (key := operation.record_id) not in locked:
                if not self.job.records(self.lane.workspace_id, [key]).exists():
                    if not operation.is_unsent:
                        raise _deleted(operation)
                    operation.delete()
                continue
            steps = self.job.pass_.body()
            exchange = Exchange(self.lane, key, locked[key], steps, operation.call, operation)
            exchange.is_resumed, exchange.is_repeat = True, not operation.is_unsent
            exchange.answer, exchange.is_refused = operation.answer, operation.refused
            if operation.was_due and not operation.answered_at:
                exchange.is_withdrawn = key not in due or (
                    hasattr(steps, "is_outdated")
                    and steps.is_outdated(claims.fetch(self.job.pass_, key), operation.call)
                )
            self._go_on(exchange)

    def _prepare_together(self, refs: dict[str, str]) -> list[_Step]:
        if not refs:
            return []
        steps, records = self.job.pass_.body(), claims.fetch_all(self.job.pass_, refs)
        outcomes = steps.prepare_all(records, self.context)
        return [
            _Step(key, ref, steps, outcome, bool(self.context.events))
            for (key, ref), outcome in zip(refs.items(), outcomes, strict=True)
        ]

    def _prepare_singly(self, refs: dict[str, str]) -> list[_Step]:
        pass_, taken = self.job.pass_, list[_Step]()
        for key, ref in refs.items():
            steps, own = pass_.body(), replace(self.context)  # A copy has no events yet.
            # An earlier record's `prepare` may have dealt with this one too.
            if not taken or claims.any_due(pass_, pass_.record_type.pks([key]), own):
                outcome = steps.prepare(claims.fetch(pass_, key), own)
                taken.append(_Step(key, ref, steps, outcome, bool(own.events)))
        return taken

    def settle(self, exchanges: Sequence[Exchange]) -> None:
        pass_, keys = self.job.pass_, [each.key for each in exchanges]
        locked = set(claims.lock(pass_, self.lane.workspace_id, keys, skip_locked=False))
        self.ended = dict.fromkeys(keys, _SKIPPED)
        # A call is finished already if this transaction did commit before, and its reply was lost.
        open_calls = operations.finish(exchanges, self.context)
        answered = []
        for each, pk in zip(exchanges, pass_.record_type.pks(keys), strict=True):
            if each.operation and pk not in locked and not each.is_dropped:
                raise _deleted(each.operation)
            is_open = each.operation is None or each.operation.pk in open_calls
            if pk in locked and is_open and not each.is_dropped:
                answered.append(each)
        self._advance(self._apply(answered) if answered else [])

    def _apply(self, exchanges: list[Exchange]) -> list[_Step]:
        pass_, results = self.job.pass_, []
        if pass_.is_set_based:
            records = claims.fetch_all(pass_, [each.key for each in exchanges])
            pairs = zip(records, exchanges, strict=True)
            batch = [Answered(record, each.call, each.answer) for record, each in pairs]
            outcomes = pass_.body().settle_all(batch, self.context)
            results = [(outcome, bool(self.context.events)) for outcome in outcomes]
        else:
            for each in exchanges:
                record, own = claims.fetch(pass_, each.key), replace(self.context)
                # Copies, because this may be rolled back and repeated after changing them.
                outcome = each.steps.settle(record, deepcopy(each.call), deepcopy(each.answer), own)
                results.append((outcome, bool(own.events)))
        return [
            _Step(each.key, each.ref, each.steps, *result, each.number)
            for each, result in zip(exchanges, results, strict=True)
        ]

    def _advance(self, steps: list[_Step], *, are_due: bool = False) -> None:
        job, workspace_id, context = self.job, self.lane.workspace_id, self.context
        calling = [(each, each.outcome) for each in steps if isinstance(each.outcome, Call)]
        later = {each.key: each.outcome for each in steps if isinstance(each.outcome, Later)}
        done = [each for each in steps if not isinstance(each.outcome, Call | Later)]
        self._store_calls(calling, are_due)
        if later:
            backoff.put_off(job, workspace_id, later, context)
            self.ended |= dict.fromkeys(later, Tally(waiting=1))
        if done:
            refs = {each.key: each.ref for each in done}
            unaudited = {each.key: each.ref for each in done if not each.is_audited}
            self.released = backoff.finish(job, workspace_id, refs, unaudited, context).released
            self.ended |= dict.fromkeys(refs, Tally(done=1))

    def _store_calls(self, calling: list[tuple[_Step, Call]], are_due: bool) -> None:
        job, context = self.job, self.context
        if any(step.calls_made == MOST_CALLS for step, _ in calling):
            raise GiveUp(f"The pass took {MOST_CALLS} steps without finishing.")
        changing = {
            step.key: replace(call, key=call.key or str(uuid4()), request=as_json(call.request))
            for step, call in calling
            if not call.lookup
        }
        stored = operations.store(job, self.lane.workspace_id, changing, context, are_due=are_due)
        for step, call in calling:
            operation, was_sent = stored.get(step.key, (None, False))
            sending = operation.call if operation else replace(call, asked_at=context.now)
            exchange = Exchange(self.lane, step.key, step.ref, step.steps, sending, operation)
            exchange.number = step.calls_made + 1
            exchange.is_resumed = exchange.is_repeat = was_sent
            self._go_on(exchange)

    def _go_on(self, exchange: Exchange) -> None:
        is_kept = exchange.operation is not None and not self.job.pass_.service.at_least_once
        exchange.can_resume = is_kept or (exchange.operation is None and exchange.number == 1)
        exchange.connection = self.context.connection
        self.going_on.append(exchange)
        del self.ended[exchange.key]


def _deleted(operation: Operation) -> GiveUp:
    return GiveUp(f"The record was deleted before its call {operation} was settled.")
