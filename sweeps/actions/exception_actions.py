"""What a person can do about an exception. Each action writes an event or raises `Problem`.

A note is an event, so it cannot be edited.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from sweeps.actions import record_actions
from sweeps.actions.settling import closing_exceptions
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, all_passes, find_pass
from sweeps.declare.registry import find_record_type, record_type
from sweeps.engine import outages
from sweeps.journal import events, exceptions, owners
from sweeps.models import Backoff, BulkItem, Cause, Event, Operation, Run, SweepException
from sweeps.models.progress import BackoffQuerySet
from sweeps.problems import Problem
from sweeps.scheduling import run_requests
from sweeps.scheduling.settings import CurrentSettings

NOTED = "exception.noted"


def retry(exception: SweepException, context: Context) -> None:
    """Ask the runner to retry the record now, or the sweeps of a failed pass or service."""
    if label := record_actions.label_for(exception, "retries"):
        _require_open(exception)
        record_actions.perform(_record(exception), label, replace(context, retrying=exception))
        return
    with locking(exception):
        passes = retried_by(exception)
        if not passes:
            raise Problem("No pass failed here, so there is nothing to retry.")
        if obstacle := retry_obstacle(exception):
            raise Problem(obstacle)
        ask = partial(run_requests.file, context=context, workspace_id=exception.workspace_id)
        if exception.kind == SweepException.RECORD_FAILED:
            sweep, name = passes[0].sweep, passes[0].full_name
            filed = [ask(sweep, Run.Trigger.RETRY, exception=exception, pass_name=name)]
        else:
            filed = [ask(sweep, Run.Trigger.CONSOLE) for sweep in {each.sweep for each in passes}]
        if any(filed):
            events.record_one(exception, "exception.retried", context)


def offers_retry(exception: SweepException) -> bool:
    """Whether the record has an action that retries this exception, and that still applies."""
    label = record_actions.label_for(exception, "retries")
    return label is not None and record_actions.applies(_record(exception), label)


def retried_by(exception: SweepException) -> list[Pass]:
    if exception.kind == SweepException.SERVICE_UNAVAILABLE:
        return [pass_ for pass_ in all_passes() if exception.record_id in pass_.service_names]
    failure = exception.kind in (SweepException.RECORD_FAILED, SweepException.PASS_FAILED)
    pass_ = find_pass(exception.pass_name)
    return [pass_] if failure and pass_ else []


def retry_obstacle(exception: SweepException) -> str:
    settings = CurrentSettings()
    halts = [settings.halt(pass_) for pass_ in retried_by(exception)]
    if halts and all(halts):
        return f"It cannot be retried while its pass is {halts[0]}."
    if exception.workspace and exception.workspace.observing:
        return "It cannot be retried while its workspace is observing."
    return ""


def approve(exception: SweepException, context: Context) -> None:
    if (label := record_actions.label_for(exception, "approves")) is None:
        raise Problem("Nothing waits for approval here.")
    _require_open(exception)
    record_actions.perform(_record(exception), label, context)


def resolve(exception: SweepException, context: Context) -> bool:
    """Close the exception and unpark its record. True if the record will be tried again."""
    if label := record_actions.label_for(exception, "writes_off"):
        _write_off(exception, label, context)
        return False
    with locking(exception) as this:
        if obstacle := resolve_obstacle(exception, context):
            raise Problem(obstacle)
        events.record_one(exception, "exception.resolved", context)
        if exception.kind == SweepException.SERVICE_UNAVAILABLE:
            outages.reset(exception.record_id, exception.workspace_id, context.reason, context)
        exceptions.close(this, context.reason, context)
        if exception.kind != SweepException.RECORD_FAILED:
            return False

        due = still_due(exception, context)
        calls = Operation.objects.unfinished_of(exception.pass_name, [exception.record_id])
        if not _record(exception).exists():
            calls.update(finished_at=context.now)
        elif not due:
            # The person now owns these calls. A call with a stored answer is still settled.
            given_up = Q(refused=True) | Q(was_due=True, answered_at=None)
            calls.filter(given_up).update(finished_at=context.now)
        _unpark(exception, "Resolved by a person.", context)
        return due or calls.exists()


def _write_off(exception: SweepException, label: str, context: Context) -> None:
    """Write off `exception.stake` as the caller read it. Refuse if the amount has changed."""
    record, seen = _record(exception), exception.stake
    with scope.within(exception.workspace_id):
        record = locked(record)  # Record before exception: the lock order of all record actions.
        with locking(exception) as this:
            if exception.stake != seen:
                raise Problem("The amount has just changed, so nothing was written off.")
            events.record_one(exception, "exception.resolved", context)
            exceptions.close(this, context.reason, context)
            with closing_exceptions(record, label, context):
                record_type(record.model).actions[label].run(record, context, amount=seen)


def unknown_call(exception: SweepException) -> Operation | None:
    """The call that a parked record made and never got an answer to, if there is one."""
    if exception.kind != SweepException.RECORD_FAILED or not _backoff(exception).parked().exists():
        return None
    return Operation.objects.unanswered(exception.pass_name, [exception.record_id]).first()


def drop_call(exception: SweepException, context: Context) -> None:
    """Discard an unanswered call that a person says had no effect, so a new one can be made."""
    with locking(exception) as this:
        if (call := unknown_call(exception)) is None:
            raise Problem("No call with an unknown outcome is parked here.")
        if exception.requests.filter(finished_at=None).exists():
            raise Problem("A retry is under way. Wait for its result.")
        Operation.objects.filter(pk=call.pk).update(finished_at=context.now)
        dropped = {"step": call.step, "key": call.key}
        events.record_one(exception, "exception.call_dropped", context, dropped)
        exceptions.close(this, context.reason, context)
        _unpark(exception, "A person dropped its call.", context)


def resolve_obstacle(exception: SweepException, context: Context) -> str:
    pass_ = find_pass(exception.pass_name)
    if pass_ and exception.kind == SweepException.BRAKE_HELD:
        return "The brake lifts when the count falls, or when you release what it holds."
    if pass_ and exception.kind == pass_.exception_kind and not exception.record_id:
        return "It closes by itself once the responsible pass is running again."
    if pass_ and exception.kind == pass_.exception_kind and still_due(exception, context):
        return "The record still matches this watch. Fix the record, or snooze the exception."
    return ""


def still_due(about: SweepException | Backoff | BulkItem, context: Context) -> bool:
    pass_ = find_pass(about.pass_name)
    if pass_ is None:
        return False
    due = pass_.due.records(CurrentSettings().context(pass_, context.now))
    return due.filter(pass_.record_type.by_keys([about.record_id])).exists()


def snooze(exception: SweepException, until: datetime | None, context: Context) -> None:
    """Snooze the exception. If `until` is None, end its snooze."""
    with locking(exception) as this:
        this.update(snoozed_until=until)
        kind = "exception.snoozed" if until else "exception.unsnoozed"
        events.record_one(exception, kind, context, until and {"until": until.isoformat()})


def assignments(exception: SweepException) -> Q:
    """Matches the events that changed the exception's owner."""
    about = Q(record_type=record_type(Cause).label, record_id=exception.cause_id)
    return about & Q(kind__in=(owners.ASSIGNED, owners.UNASSIGNED))


def decisions(exception: SweepException) -> int:
    """Count the times that people assigned the exception, kept its brake on, or released it."""
    about = Q(record_type=record_type(SweepException).label, record_id=exception.pk)
    braking = about & Q(kind__in=("brake.kept", "brake.released"))
    return Event.objects.filter(braking | assignments(exception)).count()


def require_no_new_decision(exception: SweepException, seen: int | None) -> None:
    """Refuse if `decisions` has changed since a page showed `seen`. Call inside `locking`."""
    if seen not in (None, decisions(exception)):
        raise Problem("Somebody has acted on this since you opened the page. Look at it again.")


def assign(
    exception: SweepException, owner: str, context: Context, *, seen: int | None = None
) -> None:
    """Give the exception's cause, and so all its exceptions, to `owner`. Empty is nobody."""
    with locking(exception):
        cause = locked(Cause.objects.filter(pk=exception.cause_id))
        require_no_new_decision(exception, seen)
        if cause.exclude(owner=owner).exists():
            owners.require_eligible(owner, exception.workspace_id, context)
            owners.assign(cause, owner, context)


def add_note(exception: SweepException, context: Context) -> None:
    """Store the note as an event, so that nobody can edit it. The exception may be closed."""
    with scope.within(exception.workspace_id):
        events.record_one(exception, NOTED, context)


def acknowledge(causes: QuerySet[Cause], context: Context) -> int:
    """Mark causes as being handled, until their exceptions all close. This hides nothing."""
    waiting = causes.filter(open_count__gt=0, acknowledged_by="")
    with transaction.atomic():
        acknowledged = locked(waiting)
        events.record(acknowledged, "cause.acknowledged", context)
        return acknowledged.update(acknowledged_by=context.actor)


def _record(exception: SweepException) -> QuerySet[Any]:
    if (type_ := find_record_type(exception.record_type)) is None:
        return SweepException.objects.none()
    return type_.within(type_.records([exception.record_id]), exception.workspace_id)


def _backoff(exception: SweepException) -> BackoffQuerySet:
    return Backoff.objects.filter(pass_name=exception.pass_name, record_id=exception.record_id)


def _unpark(exception: SweepException, why: str, context: Context) -> None:
    _backoff(exception).update(failures=0, next_try_at=context.now, unavailable_since=None, why=why)


def _require_open(exception: SweepException) -> None:
    if not exception.is_open:
        raise Problem(f"It was already closed by {exception.closed_by}: {exception.resolution}")


@contextmanager
def locking(exception: SweepException) -> Iterator[QuerySet[SweepException]]:
    """Lock and reload the exception, and yield its queryset. Raises `Problem` if it is closed."""
    with scope.within(exception.workspace_id):
        locked(_backoff(exception))  # Lock in the same order as a run, to avoid a deadlock.
        this = SweepException.objects.filter(pk=exception.pk)
        exception.refresh_from_db(from_queryset=this.select_for_update())
        _require_open(exception)
        yield this
