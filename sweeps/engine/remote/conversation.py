"""Take one record through a remote pass, so that each effect at the service happens once.

A call and its key are committed before the call is sent, and its answer is stored before it is
applied. So after a crash the next run resumes at the stored step. A call with no stored answer has
an unknown outcome: it is looked up if the pass can, and only resent under the same key.
"""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, NoReturn
from uuid import uuid4

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet
from django.utils import timezone

from sweeps.db import scope
from sweeps.db.retries import retry_transient
from sweeps.db.sql import Statement, compiled, select, update
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.declare.services import Answered, Call
from sweeps.engine import backoff, claims
from sweeps.engine.breaker import Circuit
from sweeps.engine.job import Job, Tally
from sweeps.engine.remote.calls import Task
from sweeps.models import Operation
from sweeps.outcomes import CredentialRejected, GiveUp, Refused
from sweeps.text.errors import describe

MOST_STEPS = 20  # Per record and run. It stops a pass whose steps loop forever.


@dataclass(frozen=True)
class Step:
    call: Call
    operation: Operation | None = None  # None for a lookup.
    resumed: bool = False  # An earlier run may have sent it.
    withdrawn: bool = False  # Since it was prepared, the record changed and no longer needs it.


def unfinished(pass_name: str, key: str) -> QuerySet[Operation]:
    """The record's unfinished call. There is at most one."""
    return Operation.objects.unfinished().filter(pass_name=pass_name, record_id=key)


def forget(pass_: Pass, key: str) -> None:
    """Drop the record's call that got no answer."""
    unfinished(pass_.full_name, key).filter(answered_at=None).delete()


class Conversation:
    """One record's exchange with a service, until it is done, waits or raises."""

    def __init__(self, job: Job, circuit: Circuit, workspace_id: int | None, key: str) -> None:
        self.job = job
        self.circuit = circuit
        self.workspace_id = workspace_id
        self.key = key
        self.steps = job.pass_.body()
        self.pks = job.pass_.record_type.pks([key])
        self.refs: dict[str, str] = {}  # Maps its key to its ref, once it is found due.
        self.forgets = job.pass_.service.at_least_once

    def run(self) -> Task[Tally]:
        step = self.job.write(self.workspace_id, self._begin)
        taken = 0
        try:
            while not isinstance(step, Tally):
                if (taken := taken + 1) > MOST_STEPS:
                    raise GiveUp(f"The pass took {MOST_STEPS} steps without finishing.")
                step = yield from self._take(step)
        except Exception:
            if self.forgets:
                self.job.write(self.workspace_id, lambda context: forget(self.job.pass_, self.key))
            raise
        return step

    def _begin(self, context: Context) -> Step | Tally:
        if self.forgets:
            forget(self.job.pass_, self.key)
        pass_ = self.job.pass_
        locked = claims.lock(pass_, self.workspace_id, [self.key])
        due = self.refs = claims.still_due(pass_, locked, context)
        for operation in _unfinished(pass_name=pass_.full_name, key=self.key):
            if locked:
                withdrawn = operation.was_due and (not due or self._is_outdated(operation))
                return Step(operation.call, operation, resumed=True, withdrawn=withdrawn)
            if not self.job.records(self.workspace_id, [self.key]).exists():
                raise GiveUp(f"The record was deleted before its call {operation} was settled.")
        if not due:
            return Tally(skipped=1)
        if hasattr(self.steps, "prepare_all"):
            [outcome] = self.steps.prepare_all([claims.fetch(pass_, self.key)], context)
        else:
            outcome = self.steps.prepare(claims.fetch(pass_, self.key), context)
        return self._advance(outcome, due, context)

    def _is_outdated(self, operation: Operation) -> bool:
        is_outdated = getattr(self.steps, "is_outdated", None)
        if is_outdated is None or operation.answered_at:
            return False
        return bool(is_outdated(claims.fetch(self.job.pass_, self.key), operation.call))

    def _advance(self, outcome: object, refs: dict[str, str], context: Context) -> Step | Tally:
        if not isinstance(outcome, Call):
            return backoff.conclude(self.job, self.workspace_id, refs, outcome, context)
        if outcome.lookup:
            return Step(replace(outcome, asked_at=context.now))
        # `sent_at` is ignored for a key that we stored ourselves, as we know how that call ended.
        inherited = outcome.sent_at and not Operation.objects.filter(key=outcome.key).exists()
        operation = Operation.objects.create(
            workspace_id=self.workspace_id,
            pass_name=self.job.pass_.full_name,
            record_id=self.key,
            step=outcome.step,
            key=outcome.key or str(uuid4()),
            request=_as_json(outcome.request),
            was_due=self._is_due(context),
            prepared_at=(inherited and outcome.sent_at) or context.now,
        )
        # This row is how a later run finds the operation, whether or not the record is still due.
        soon = context.now + backoff.NEXT_RUN
        backoff.postpone(self.job, self.workspace_id, refs, soon, f"Calling {outcome.step}.")
        return Step(operation.call, operation, resumed=bool(inherited))

    def _is_due(self, context: Context) -> bool:
        return claims.any_due(self.job.pass_, self.pks, context)

    def _take(self, step: Step) -> Task[Step | Tally]:
        operation = step.operation
        if operation is None:
            answer = yield from _ask(self.steps.call, step.call)
            self.circuit.answered([self.key])
        else:
            if operation.answered_at is None:
                wanted = yield from self._resolve(step, operation)
                self.circuit.answered([self.key])
                if not wanted:
                    self.job.write(self.workspace_id, partial(_finish, operation))
                    return Tally(skipped=1)
            if operation.refused:
                self._refuse(operation)
            answer = operation.answer
        return self.job.write(self.workspace_id, partial(self._settle, step, answer))

    def _resolve(self, step: Step, operation: Operation) -> Task[bool]:
        """Get and store the answer. False if the call never arrived and is no longer wanted."""
        look_up = getattr(self.steps, "look_up", None) if step.resumed else None
        if look_up and (answer := (yield from _ask(look_up, step.call))) is not None:
            self._store(operation, answer)
            return True
        service = self.job.pass_.service
        if step.resumed and timezone.now() - operation.prepared_at >= service.remembers_keys_for:
            self._give_up_as_unknown(operation, f"{service.name} may have forgotten its key")
        if step.withdrawn:
            if look_up:
                return False
            self._give_up_as_unknown(operation, "the record has changed since")
        try:
            call = replace(step.call, repeat=step.resumed)
            self._store(operation, (yield from _ask(self.steps.call, call)))
        except Refused as refusal:
            self._store(operation, describe(refusal), refused=True)
        except CredentialRejected:
            if not step.resumed and hasattr(self.steps, "take_back"):
                self.job.write(self.workspace_id, partial(self._take_back, step.call))
            raise
        return True

    def _take_back(self, call: Call, context: Context) -> None:
        """Undo `prepare` and drop the call, so that its key cannot expire during a long outage."""
        if claims.lock(self.job.pass_, self.workspace_id, [self.key], skip_locked=False):
            self.steps.take_back(claims.fetch(self.job.pass_, self.key), call)
            forget(self.job.pass_, self.key)

    def _refuse(self, operation: Operation) -> NoReturn:
        def finish(context: Context) -> bool:
            """Finish the call, unless `prepare` left the record not due: no run would show it."""
            if ends := operation.was_due or self._is_due(context):
                _finish(operation, context)
            return ends

        if self.job.write(self.workspace_id, finish):
            raise Refused(operation.answer)
        raise GiveUp(
            f"{operation.answer} The pass changed the record before it made this call, and will "
            "not take it again. Put the record right, then resolve this."
        )

    def _give_up_as_unknown(self, operation: Operation, because: str) -> NoReturn:
        raise GiveUp(
            f"The outcome of {operation.step} (key {operation.key}) is unknown, and {because}, "
            "so it is not sent again. Check at the service whether it took effect."
        )

    def _store(self, operation: Operation, answer: Any, *, refused: bool = False) -> None:
        """The only write that does not check the run's lock, so that no answer is ever lost."""
        outcome = {"answered_at": timezone.now(), "answer": answer, "refused": refused}

        def transact() -> None:
            with scope.within_background(self.workspace_id):
                unanswered = Operation.objects.filter(pk=operation.pk, answered_at__isnull=True)
                if unanswered.update(**outcome):
                    vars(operation).update(outcome)
                else:
                    operation.refresh_from_db()

        retry_transient(transact)

    def _settle(self, step: Step, answer: Any, context: Context) -> Step | Tally:
        if not claims.lock(self.job.pass_, self.workspace_id, [self.key], skip_locked=False):
            if step.operation is None:
                return Tally(skipped=1)
            raise GiveUp(f"The record was deleted before its call {step.operation} was settled.")
        refs = self.refs or claims.refs(self.job.pass_, self.pks)
        if step.operation and not _finish(step.operation, context):
            # This is a retry of a transaction that did commit, though its reply was lost.
            return Tally(skipped=1)
        record = claims.fetch(self.job.pass_, self.key)
        if hasattr(self.steps, "settle_all"):
            [outcome] = self.steps.settle_all([Answered(record, step.call, answer)], context)
        else:
            outcome = self.steps.settle(record, step.call, answer, context)
        return self._advance(outcome, refs, context)


def _ask(function: Any, call: Call) -> Task[Any]:
    return _as_json((yield partial(function, call)))


def _finish(operation: Operation, context: Context) -> bool:
    return _mark_finished(pk=operation.pk, now=context.now) == 1


@compiled
def _mark_finished(*, pk: int, now: datetime) -> Statement[int]:
    return update(Operation.objects.unfinished().filter(pk=pk), finished_at=now)


@compiled
def _unfinished(*, pass_name: str, key: str) -> Statement[list[Operation]]:
    return select(unfinished(pass_name, key))


def _as_json(value: Any) -> Any:
    """Round-trip through JSON, so that a step sees the same value whether or not it was stored."""
    return json.loads(json.dumps(value, cls=DjangoJSONEncoder))
