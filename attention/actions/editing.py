"""Change an item's due time, expiry or audience."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from attention.actions.items import audience_of, rank_items
from attention.models import Audience, Item, Reminder
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked


def postpone(
    items: QuerySet[Item], due_at: datetime | None, expires_at: datetime | None, context: Context
) -> None:
    """Move the due time or expiry later, never earlier. A new due time restarts the reminders."""
    items = items.filter(Item.OPEN)
    if due_at and (moved := locked(items.exclude(due_at__gte=due_at))):
        reported = Coalesce("postponed_from", "due_at")
        moved.update(due_at=due_at, postponed_from=reported, remind_at=context.now)
        rank_items(moved, context)
        timed = (Reminder.Type.DUE_SOON, Reminder.Type.OVERDUE)
        Reminder.objects.filter(type__in=timed, item__in=moved).delete()
        events.record(moved, "item.postponed", context, {"until": due_at.isoformat()})
    if expires_at and (moved := locked(items.filter(expires_at__lt=expires_at))):
        moved.update(expires_at=expires_at)
        events.record(moved, "item.extended", context, {"until": expires_at.isoformat()})


def set_audience(items: QuerySet[Item], audience: Collection[str], context: Context) -> None:
    """Replace the audience, but keep any target that an escalation added."""
    for item in locked(items.filter(Item.OPEN)):
        given = item.audience.filter(by_escalation=False)
        if {each.target for each in given} != set(audience):
            given.delete()
            Audience.objects.bulk_create(audience_of(item, audience))
            item.row.update(remind_at=context.now)
            events.record_one(item, "item.readdressed", context, {"to": ", ".join(audience)})


def note_resolved_again(items: QuerySet[Item], at: datetime) -> None:
    """Advance `seen_at` on items that closed before `at`, so that older reports count as stale."""
    items.filter(closed_at__lt=at).exclude(seen_at__gte=at).update(seen_at=at)
