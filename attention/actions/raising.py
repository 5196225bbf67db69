"""Open an item for a report, or apply the report to its key's open item. There is at most one."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Self

from django.db import IntegrityError, transaction

from attention.actions import flapping, items
from attention.models import Audience, Item, Key, Kind
from attention.models.items import FLAP_GAP
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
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


def raise_item(evidence: Evidence, context: Context, *, may_flap: bool = True) -> Item:
    """Count a repeat on the key's open item, or else open a new item. Return the item.

    A new item keeps the owner of the key's last. Without `may_flap`, it counts as new trouble.
    Evidence from before the key's latest item closed changes nothing, and returns that item.
    """
    if evidence.kind.retired:
        raise Problem(f"The kind {evidence.kind.name!r} is retired, so it takes no new items.")
    try:
        with transaction.atomic():
            return _raise(evidence, may_flap, context)
    except IntegrityError:  # Another transaction just opened an item for the key, so this repeats.
        return _raise(evidence, may_flap, context)


def _raise(evidence: Evidence, may_flap: bool, context: Context) -> Item:
    seen_at = evidence.seen_at or context.now
    workspace_id = evidence.kind.workspace_id
    latest = locked(Item.objects.filter(workspace=workspace_id, key=evidence.key, superseded=False))
    items.expire_items(latest.filter(expires_at__lte=min(seen_at, context.now)), context)
    flapping.settle(latest.filter(cleared_at__lte=min(seen_at, context.now) - FLAP_GAP), context)
    last = latest.first()
    if last and last.is_open:
        return _repeat(last, evidence, seen_at, context)
    if last and evidence.seen_at and evidence.seen_at <= (last.closed_at or last.raised_at):
        return last

    latest.update(superseded=True)
    key, _ = Key.objects.select_for_update().get_or_create(
        workspace_id=workspace_id, key=evidence.key, defaults={"touched_at": context.now}
    )
    owner = last.owner if last else ""
    given = {name: value for name, value in vars(evidence).items() if name != "audience"}
    item = Item.objects.create(
        **given | {"seen_at": seen_at},
        workspace_id=workspace_id,
        generation=key.generation + 1,
        raised_at=context.now,
        remind_at=context.now if evidence.due_at or owner else None,
        owner=owner,
        flaps=flapping.count_after(last, seen_at) if last and may_flap else 0,
    )
    Audience.objects.bulk_create(items.audience_of(item, evidence.audience))
    key.row.update(item=item, generation=item.generation, touched_at=context.now)
    items.rank_items(item.row, context)
    events.record_one(
        item,
        "item.raised",
        context,
        {"generation": item.generation, **({"owner": owner} if owner else {})},
    )
    if item.is_flapping:
        events.record_one(item, "item.flapping", context, {"returns": item.flaps})
    return item


def _repeat(item: Item, evidence: Evidence, seen_at: datetime, context: Context) -> Item:
    """Count a repeated report. If it is the latest, and worse than the item, upgrade the item."""
    item.count += 1
    if is_latest := item.seen_at is None or seen_at >= item.seen_at:
        item.seen_at, item.title = seen_at, evidence.title
        item.details = evidence.details or item.details
        if item.expires_at and evidence.expires_at:
            item.expires_at = max(item.expires_at, evidence.expires_at)
    item.save(update_fields=["count", "seen_at", "title", "details", "expires_at"])
    events.record_one(item, "item.repeated", context, {"count": item.count})
    if is_latest:
        flapping.note_return(item, context)
        if evidence.kind.is_more_severe_than(item.kind):
            _upgrade_kind(item, evidence.kind, context)
        if evidence.due_at and _is_sooner(evidence.due_at, item):
            _bring_forward(item, evidence.due_at, context)
    return item


def _upgrade_kind(item: Item, kind: Kind, context: Context) -> None:
    """Worse news is heard again: it ends the acknowledgment and snoozes, and restarts reminders."""
    change = {"kind": [item.kind.name, kind.name], "severity": [item.kind.severity, kind.severity]}
    item.row.update(kind=kind)
    events.record_one(item, "item.upgraded", context, change)
    if item.escalated_at and kind.escalate_to not in ("", item.kind.escalate_to):
        # Let it escalate to the new kind's target. The earlier target stays in the audience.
        audience = [each.target for each in item.audience.all()]
        item.audience.all().delete()
        Audience.objects.bulk_create(items.audience_of(item, audience))
        item.row.update(escalated_at=None)
    item.snoozes.all().delete()
    items.hand_back(item.row, context)
    items.restart_reminders(item.row, context)
    items.rank_items(item.row, context)


def _is_sooner(due_at: datetime, item: Item) -> bool:
    """Repeating the due time that the item was postponed from does not undo the postponement."""
    return item.due_at is None or (due_at < item.due_at and due_at != item.postponed_from)


def _bring_forward(item: Item, due_at: datetime, context: Context) -> None:
    """Sent reminders stay sent, so that a due time that creeps earlier does not repeat them."""
    times = [f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" for at in (item.due_at, due_at) if at]
    item.row.update(due_at=due_at, postponed_from=None, remind_at=context.now)
    events.record_one(item, "item.upgraded", context, {"due": times})
    items.rank_items(item.row, context)
