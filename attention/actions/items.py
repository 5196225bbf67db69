"""Raise, repeat, acknowledge, escalate and close items. A key has at most one open item."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Self

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import JSONObject

from attention import targets
from attention.facts import causes, ranks
from attention.models import Audience, Item, Key, Kind
from attention.models.items import ItemStatus
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, insert_from, locked, pks_of
from sweeps.toolkit.errors import Problem


@dataclass(frozen=True)
class Evidence:
    """A report that something needs a person. Without `seen_at`, it counts as seen now."""

    key: str
    kind: Kind
    title: str
    details: str = ""
    audience: Collection[str] = ()
    due_at: datetime | None = None
    expires_at: datetime | None = None
    seen_at: datetime | None = None

    @classmethod
    def of(cls, report: object, kind: Kind) -> Self:
        """Copy an import record or API body, which has the same fields but only the kind's name."""
        given = {each.name: getattr(report, each.name) for each in fields(cls)}
        return replace(cls(**given), kind=kind)


def raise_item(evidence: Evidence, context: Context) -> Item:
    """Count a repeat on the key's open item, or else open a new item. Return the item.

    Evidence from before the key's latest item closed changes nothing, and returns that item.
    """
    if evidence.kind.retired:
        raise Problem(f"The kind {evidence.kind.name!r} is retired, so it takes no new items.")
    try:
        with transaction.atomic():
            return _raise(evidence, context)
    except IntegrityError:  # Another transaction just opened an item for the key, so this repeats.
        return _raise(evidence, context)


def _raise(evidence: Evidence, context: Context) -> Item:
    seen_at = evidence.seen_at or context.now
    workspace_id = evidence.kind.workspace_id
    latest = locked(Item.objects.filter(workspace=workspace_id, key=evidence.key, superseded=False))
    expire_items(latest.filter(expires_at__lte=min(seen_at, context.now)), context)
    item = latest.first()
    if item and item.is_open:
        return _repeat(item, evidence, seen_at, context)
    if item and evidence.seen_at and evidence.seen_at <= (item.closed_at or item.raised_at):
        return item

    latest.update(superseded=True)
    key, _ = Key.objects.select_for_update().get_or_create(
        workspace_id=workspace_id, key=evidence.key, defaults={"touched_at": context.now}
    )
    given = {name: value for name, value in vars(evidence).items() if name != "audience"}
    item = Item.objects.create(
        **given | {"seen_at": seen_at},
        workspace_id=workspace_id,
        generation=key.generation + 1,
        raised_at=context.now,
        remind_at=evidence.due_at and context.now,
    )
    Audience.objects.bulk_create(audience_of(item, evidence.audience))
    key.row.update(item=item, generation=item.generation, touched_at=context.now)
    rank_items(item.row, context)
    events.record_one(item, "item.raised", context, {"generation": item.generation})
    return item


def _repeat(item: Item, evidence: Evidence, seen_at: datetime, context: Context) -> Item:
    """Count a repeated report. The due time, acknowledgment and snoozes do not change."""
    item.count += 1
    if item.seen_at is None or seen_at >= item.seen_at:
        item.seen_at, item.title = seen_at, evidence.title
        item.details = evidence.details or item.details
        if item.expires_at and evidence.expires_at:
            item.expires_at = max(item.expires_at, evidence.expires_at)
    item.save(update_fields=["count", "seen_at", "title", "details", "expires_at"])
    events.record_one(item, "item.repeated", context, {"count": item.count})
    return item


def audience_of(item: Item, given: Collection[str]) -> list[Audience]:
    return [
        Audience(workspace_id=item.workspace_id, item=item, target=target)
        for target in sorted(set(given or targets.DEFAULT_AUDIENCE))
    ]


def rank_items(items: QuerySet[Item], context: Context) -> None:
    items.update(rank=ranks.rank_at(context.now))


def acknowledge(queryset: QuerySet[Item], context: Context) -> None:
    """Assign the item to the actor. It stops escalating, and only the actor is reminded."""
    queryset, item = lock_open_item(queryset)
    if item.acknowledged_by and item.acknowledged_by != context.actor:
        raise Problem(f"{item.acknowledged_by} has acknowledged it already.")
    if not item.acknowledged_by:
        queryset.update(
            acknowledged_by=context.actor, acknowledged_at=context.now, remind_at=context.now
        )
        events.record(queryset, "item.acknowledged", context)


def hand_back(items: QuerySet[Item], context: Context) -> None:
    """Undo an acknowledgment: the audience is reminded again, and the item may escalate."""
    items = locked(items.filter(Item.OPEN).exclude(acknowledged_by=""))
    events.record(items, "item.handed_back", context, JSONObject(held_by="acknowledged_by"))
    items.update(acknowledged_by="", acknowledged_at=None, remind_at=context.now)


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
    queryset, _ = lock_open_item(queryset)
    if queryset.filter(causes.FROM_A_CAUSE, ~causes.cleared(context.now)).exists():
        raise Problem("It closes by itself once its exceptions are dealt with, or snoozed.")
    close_items(queryset, ItemStatus.RESOLVED, context.reason, context)


def expire_items(items: QuerySet[Item], context: Context) -> None:
    # Close as of the expiry, so that later evidence opens a new item however late the sweep runs.
    close_items(items, ItemStatus.EXPIRED, "", context, at=F("expires_at"))


def close_items(
    items: QuerySet[Item],
    status: ItemStatus,
    resolution: str,
    context: Context,
    *,
    at: datetime | F | None = None,
) -> None:
    """Close the items that are still open, and release their keys."""
    items = locked(items, Item.OPEN)
    closing = {"closed_at": at or context.now, "closed_by": context.actor, "resolution": resolution}
    if items.update(status=status, remind_at=None, **closing):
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
