"""A key that keeps coming back soon after it is resolved has one open item, until it stays clear.

That item is reminded of and escalates like any other, so people hear of the key once.
"""

from datetime import datetime

from django.db.models import F, QuerySet

from attention.actions.items import close_items
from attention.models import Item
from attention.models.items import FLAP_GAP, FLAPPING_FROM
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked


def count_after(last: Item, seen_at: datetime) -> int:
    """The `flaps` of the item that follows this closed one."""
    is_soon = last.closed_at is not None and seen_at - last.closed_at < FLAP_GAP
    return last.flaps + 1 if is_soon and last.status == Item.Status.RESOLVED else 0


def clear(
    items: QuerySet[Item], resolution: str, context: Context, *, at: datetime | None = None
) -> None:
    """The items' source says that the trouble is over. Resolve those that are not flapping."""
    items, at = locked(items, Item.OPEN), at or context.now
    steady = items.filter(flaps__lt=FLAPPING_FROM)
    close_items(steady, Item.Status.RESOLVED, resolution, context, at=at)
    flapping = items.filter(Item.OPEN)
    flapping.exclude(seen_at__gte=at).update(seen_at=at)  # So that older reports count as stale.
    cleared = locked(flapping, cleared_at=None)
    cleared.update(cleared_at=at, resolution=resolution)
    events.record(cleared, "item.cleared", context)


def note_return(item: Item, context: Context) -> None:
    if item.cleared_at:
        item.row.update(cleared_at=None, resolution="", flaps=item.flaps + 1)
        events.record_one(item, "item.returned", context, {"returns": item.flaps + 1})


def settle(items: QuerySet[Item], context: Context) -> None:
    """Resolve flapping items that have stayed clear, as of the time that they cleared."""
    close_items(items, Item.Status.RESOLVED, F("resolution"), context, at=F("cleared_at"))
