"""Acknowledge, escalate and close items."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import F, QuerySet
from django.db.models.functions import JSONObject

from attention import targets
from attention.facts import causes, ranks
from attention.models import Audience, Item, Key, Reminder
from attention.models.items import ItemStatus
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, insert_from, locked, pks_of
from sweeps.toolkit.errors import Problem


def audience_of(item: Item, given: Collection[str]) -> list[Audience]:
    return [
        Audience(workspace_id=item.workspace_id, item=item, target=target)
        for target in sorted(set(given or targets.DEFAULT_AUDIENCE))
    ]


def rank_items(items: QuerySet[Item], context: Context) -> None:
    items.update(rank=ranks.rank_at(context.now))


def acknowledge(queryset: QuerySet[Item], context: Context) -> None:
    """Note that the actor is on it. It stops escalating, and its audience is not reminded."""
    queryset, item = lock_open_item(queryset)
    if item.acknowledged_by and item.acknowledged_by != context.actor:
        raise Problem(f"{item.acknowledged_by} has acknowledged it already.")
    if not item.acknowledged_by:
        queryset.update(
            acknowledged_by=context.actor, acknowledged_at=context.now, remind_at=context.now
        )
        events.record(queryset, "item.acknowledged", context)


def hand_back(items: QuerySet[Item], context: Context, event: str = "item.handed_back") -> None:
    """Undo an acknowledgment: the audience is reminded again, and the item may escalate."""
    items = locked(items.filter(Item.OPEN).exclude(acknowledged_by=""))
    events.record(items, event, context, JSONObject(held_by="acknowledged_by"))
    items.update(acknowledged_by="", acknowledged_at=None, remind_at=context.now)
    for key, workspace_id in items.filter(causes.FROM_A_CAUSE).values_list("key", "workspace"):
        causes.for_key(key, workspace_id).update(acknowledged_by="")


def lapse(items: QuerySet[Item], context: Context) -> None:
    """End forgotten acknowledgments. Everybody is told again, even if their reminders ran out."""
    hand_back(items, context, "item.acknowledgment_lapsed")
    restart_reminders(items, context)


def restart_reminders(items: QuerySet[Item], context: Context) -> None:
    """Have each recipient reminded anew. The owner is not told of the assignment again."""
    Reminder.objects.filter(item__in=items).exclude(type=Reminder.Type.ASSIGNMENT).delete()
    items.update(remind_at=context.now)


def escalate_items(items: QuerySet[Item], context: Context) -> None:
    items = locked(items, Item.OPEN, escalated_at=None)
    items.update(escalated_at=context.now, remind_at=context.now)
    insert_from(
        Audience,
        items,
        ignore_conflicts=True,
        workspace=F("workspace"),
        item=F("pk"),
        target=F("kind__escalate_to"),
        by_escalation=True,
    )
    events.record(items, "item.escalated", context, JSONObject(to="kind__escalate_to"))


def resolve(queryset: QuerySet[Item], context: Context) -> None:
    """A person's decision, which closes even a flapping item. Programs use `flapping.clear`."""
    close_items(lock_resolvable(queryset, context), ItemStatus.RESOLVED, context.reason, context)


def lock_resolvable(queryset: QuerySet[Item], context: Context) -> QuerySet[Item]:
    queryset, _ = lock_open_item(queryset)
    if queryset.filter(causes.FROM_A_CAUSE, ~causes.cleared(context.now)).exists():
        raise Problem("It closes by itself once its exceptions are dealt with, or snoozed.")
    return queryset


def expire_items(items: QuerySet[Item], context: Context) -> None:
    # Close as of the expiry, so that later evidence opens a new item however late the sweep runs.
    close_items(items, ItemStatus.EXPIRED, "", context, at=F("expires_at"))


def close_items(
    items: QuerySet[Item],
    status: ItemStatus,
    resolution: str | F,
    context: Context,
    *,
    at: datetime | F | None = None,
) -> None:
    """Close the items that are still open, and release their keys."""
    items = locked(items, Item.OPEN)
    closing = {"closed_at": at or context.now, "closed_by": context.actor, "resolution": resolution}
    if items.update(status=status, remind_at=None, cleared_at=None, **closing):
        release_keys(Key.objects.filter(among("item", pks_of(items))), context)
        events.record(items.order_by("closed_at", "pk"), f"item.{status}", context)


def release_keys(keys: QuerySet[Key], context: Context) -> None:
    keys.update(item=None, touched_at=context.now)


def lock_open_item(queryset: QuerySet[Item]) -> tuple[QuerySet[Item], Item]:
    """Lock one item and return its queryset and instance. Raise `Problem` if it has closed."""
    queryset = locked(queryset)
    item = queryset.get()
    if not item.is_open:
        was_resolved_by_someone = item.status == ItemStatus.RESOLVED and item.closed_by
        by = f" by {item.closed_by}" if was_resolved_by_someone else ""
        raise Problem(f"It had already been closed as {item.status}{by}, and stays closed.")
    return queryset, item
