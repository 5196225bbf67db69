"""Write `Operation` rows: the stored calls, their answers, and their end."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from django.db.models import Q
from django.utils import timezone

from sweeps.db import scope
from sweeps.db.retries import DatabaseUnavailable, retry_transient
from sweeps.db.sql import Statement, among, compiled, insert_all, select, update_all, updated
from sweeps.declare.context import Context
from sweeps.declare.services import Call
from sweeps.engine import backoff, claims
from sweeps.engine.job import Job
from sweeps.engine.remote.exchange import Exchange
from sweeps.models import Operation
from sweeps.outcomes import CredentialRejected, GiveUp, Refused

_UNFINISHED = Q(finished_at__isnull=True)


@compiled
def unfinished(*, pass_name: str, keys: list[str]) -> Statement[list[Operation]]:
    return select(Operation.objects.unfinished_of(pass_name, keys).order_by("pk"))


def store(
    job: Job,
    workspace_id: int | None,
    calls: Mapping[str, Call],
    context: Context,
    *,
    are_due: bool,
) -> dict[str, tuple[Operation, bool]]:
    """Store a call for each record. Return it, and whether it may have been sent before.

    `are_due` says that the records are known to be still due, which saves testing the rule again.
    """
    if not calls:
        return {}
    pass_ = job.pass_
    # `sent_at` is ignored for a key that we stored ourselves, as we know how that call ended.
    inherited = {call.key: call.sent_at for call in calls.values() if call.sent_at}
    ours = Operation.objects.filter(among("key", inherited)).values_list("key", flat=True)
    for key in set(ours) if inherited else ():
        del inherited[key]
    due = calls if are_due else claims.still_due(pass_, pass_.record_type.pks(calls), context)
    made = [
        Operation(
            workspace_id=workspace_id,
            pass_name=pass_.full_name,
            record_id=key,
            connection=context.connection,
            step=call.step,
            key=call.key,
            request=call.request,
            was_due=key in due,
            prepared_at=inherited.get(call.key, context.now),
        )
        for key, call in calls.items()
    ]
    insert_all(made)
    # These rows are how a later run finds the operations, whether or not the records are still due.
    soon = context.now + backoff.NEXT_RUN
    waits = [(key, f"Calling {call.step}.") for key, call in calls.items()]
    backoff.store(job, workspace_id, ["why"], waits, next_try_at=soon)
    return {each.record_id: (each, each.key in inherited) for each in made}


def store_answers(exchanges: Sequence[Exchange]) -> None:
    """The only write that does not check the run's lock, so that no answer is ever lost."""
    by_pk = {each.operation.pk: each for each in exchanges if each.operation}

    def transact() -> None:
        answered = []
        with scope.within_background(*{each.lane.workspace_id for each in by_pk.values()}):
            for pk, answered_at in _lock(pks=[*by_pk]):
                exchange = by_pk[pk]
                if answered_at:  # By a run that had lost its lock. The first answer counts.
                    first = Operation.objects.get(pk=pk)
                    exchange.answer, exchange.is_refused = first.answer, first.refused
                else:
                    outcome = {"answer": exchange.answer, "refused": exchange.is_refused}
                    answered.append(Operation(pk=pk, answered_at=timezone.now(), **outcome))
            update_all(answered, ["answered_at", "answer", "refused"])

    if by_pk:
        retry_transient(transact)


@compiled
def _lock(*, pks: list[int]) -> Statement[list[tuple[int, object]]]:
    rows = Operation.objects.filter(among("pk", pks)).order_by("pk").select_for_update()
    return select(rows.values_list("pk", "answered_at"))


def finish(exchanges: Sequence[Exchange], context: Context) -> set[int]:
    """Finish the calls, and return the ids of those that were not finished already."""
    pks = [each.operation.pk for each in exchanges if each.operation]
    rows = Operation.objects.filter(among("pk", pks))
    return {pk for (pk,) in updated(rows, _UNFINISHED, ["id"], finished_at=context.now)}


def refuse(job: Job, exchange: Exchange) -> NoReturn:
    """Finish the call, unless `prepare` left the record not due: no run would show it."""

    def end(context: Context) -> bool:
        was_due = exchange.operation is not None and exchange.operation.was_due
        pks = job.pass_.record_type.pks([exchange.key])
        if ends := was_due or claims.any_due(job.pass_, pks, context):
            finish([exchange], context)
        return ends

    if job.write(exchange.lane.workspace_id, end):
        raise Refused(exchange.answer)
    raise GiveUp(
        f"{exchange.answer} The pass changed the record before it made this call, and will "
        "not take it again. Put the record right, then resolve this."
    )


def mark(calls: Sequence[Operation], *, is_unsent: bool) -> None:
    Operation.objects.filter(among("pk", [each.pk for each in calls])).update(is_unsent=is_unsent)


def set_aside(job: Job, exchange: Exchange) -> None:
    """Store what we know of a call that got no answer, because it failed or was never sent.

    If it certainly had no effect and the pass can take it back, its record starts afresh. That
    keeps its key from expiring during a long outage.
    """
    pass_, workspace_id, key = job.pass_, exchange.lane.workspace_id, exchange.key
    if (operation := exchange.operation) is None:
        return
    is_unsent = exchange.error is None and not exchange.is_repeat
    is_rejected = isinstance(exchange.error, CredentialRejected) and not exchange.is_repeat
    can_undo = (is_unsent or is_rejected) and hasattr(exchange.steps, "take_back")

    def change(context: Context) -> None:
        if can_undo:
            if not claims.lock(pass_, workspace_id, [key], skip_locked=False):
                return
            exchange.steps.take_back(claims.fetch(pass_, key), exchange.call)
        if can_undo or pass_.service.at_least_once:
            Operation.objects.unanswered(pass_.full_name, [key]).delete()
        else:
            mark([operation], is_unsent=True)
        backoff.rows(job, [key]).update(why="Its call has not been sent yet.")

    if is_unsent or can_undo or pass_.service.at_least_once:
        with suppress(DatabaseUnavailable):  # Then its outcome counts as unknown, which is safe.
            job.write(workspace_id, change)
