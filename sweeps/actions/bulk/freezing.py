"""Draft, start and cancel a bulk action. Its list of items is frozen, so no later record joins."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When

from sweeps.actions import record_actions
from sweeps.db.sql import insert_from
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, all_passes
from sweeps.declare.registry import record_type
from sweeps.engine import selection
from sweeps.journal import events
from sweeps.models import BulkAction, BulkItem, SweepException
from sweeps.problems import Problem

MOST_ITEMS = 100_000
TRIAL_ITEMS = 10
DRAFT_LIFETIME = timedelta(hours=1)

_ENGINE_RETRIES = (
    SweepException.RECORD_FAILED,
    SweepException.PASS_FAILED,
    SweepException.SERVICE_UNAVAILABLE,
)


def retryable() -> Q:
    return Q(kind__in=_ENGINE_RETRIES) | record_actions.having("retries")


def add_exceptions(
    action: BulkAction, exceptions: QuerySet[SweepException], without: BulkAction | None
) -> None:
    """Add an item for each exception, except those already in the trial `without`.

    A failed record's retry runs in its own pass, under that sweep's lock. Every other item runs
    under the lock of the housekeeping sweep.
    """
    passes = list(all_passes()) if action.verb == BulkAction.Verb.RETRY else []
    failed = Q(kind=SweepException.RECORD_FAILED, pass_name__in=[each.full_name for each in passes])
    sweeps = (
        When(failed & Q(pass_name__startswith=f"{name}."), then=Value(name))
        for name in {each.sweep.name for each in passes}
    )
    if without:
        same = without.items.filter(record_id=OuterRef("record_id"), exception=OuterRef("pk"))
        exceptions = exceptions.filter(~Exists(same))
    action.total += insert_from(
        BulkItem,
        exceptions.order_by("pk")[: _items_left(action)],
        action=action.pk,
        sweep=Case(*sweeps, default=Value("housekeeping")),
        pass_name=Case(When(failed, then=F("pass_name")), default=Value("")),
        exception=F("pk"),
        workspace=F("workspace"),
        record_type=F("record_type"),
        record_id=F("record_id"),
        record_ref=F("record_ref"),
    )


def add_records(
    action: BulkAction, due: Sequence[tuple[Pass, QuerySet[Any]]], without: BulkAction | None
) -> None:
    """Add an item for each record that waits for a service, and so has no exception of its own."""
    for pass_, records in due:
        type_ = pass_.record_type
        if without:
            records = records.filter(~selection.has(pass_, without.items.all()))
        action.total += insert_from(
            BulkItem,
            selection.oldest_first(pass_, records)[: _items_left(action)],
            action=action.pk,
            workspace=type_.workspace_sql,
            sweep=pass_.sweep.name,
            pass_name=pass_.full_name,
            record_type=type_.label,
            record_id=type_.key_sql,
            record_ref=type_.ref_sql,
        )


def save_draft(action: BulkAction) -> None:
    if not action.total:
        raise Problem(f"There is nothing here that you can {action.verb}.")
    action.workspace_ids = list(action.items.values_list("workspace", flat=True).distinct())
    action.save()


def start(action: BulkAction, context: Context) -> None:
    if action.created_at < context.now - DRAFT_LIFETIME and not action.started_at:
        raise Problem("This list is over an hour old. Go back, and choose again.")
    if action.cancelled_by:
        raise Problem(f"{action.cancelled_by} has cancelled it. Go back, and choose again.")
    this = BulkAction.objects.filter(pk=action.pk, started_at=None, cancelled_by="")
    if this.update(
        started_at=context.now,
        actor=context.actor,
        reason=context.reason,
        until=action.until,
        owner=action.owner,
    ):
        action.items.update(outcome=BulkItem.Outcome.QUEUED)
        _audit(action, "bulk.started", context)


def cancel(action: BulkAction, context: Context) -> int:
    """Cancel the untried items, and return how many. An item in progress still finishes."""
    untried = action.items.filter(outcome__in=[BulkItem.Outcome.DRAFT, BulkItem.Outcome.QUEUED])
    BulkAction.objects.select_for_update().get(pk=action.pk)  # Serializes with `start`.
    if count := untried.update(outcome=BulkItem.Outcome.CANCELLED):
        BulkAction.objects.filter(pk=action.pk).update(cancelled_by=context.actor)
        if action.started_at:
            _audit(action, "bulk.cancelled", context)
    return count


def _items_left(action: BulkAction) -> int:
    return (TRIAL_ITEMS if action.is_trial else MOST_ITEMS) - action.total


def _audit(action: BulkAction, kind: str, context: Context) -> None:
    named = {str(action.pk): f"{action.verb} {action.pk}"}
    for workspace_id in action.workspace_ids:
        events.record_named(record_type(BulkAction), workspace_id, named, kind, context)
