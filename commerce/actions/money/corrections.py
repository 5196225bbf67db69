"""Keep the Money page's earlier days as they were, when a row that they count is changed.

A figure reads payments, refunds and orders as they are now. `Correction` rows give each earlier day
back what it had, and put the difference on the day of the change. They always add up to zero.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from zoneinfo import ZoneInfo

from commerce.facts.figures import Figure, Row
from commerce.models import Correction, Order

MOVED = "Counted on another day"


@contextmanager
def dated(at: datetime, order_ids: Sequence[int], figures: Sequence[Figure]) -> Iterator[None]:
    """Whatever the block changes in these figures of these locked orders counts as of `at`."""
    before = [figure.of_orders(order_ids) for figure in figures]
    yield
    for figure, old in zip(figures, before, strict=True):
        new = figure.of_orders(order_ids)
        for key in sorted(old | new):
            if old.get(key) != new.get(key):
                _correct(figure, old.get(key), new.get(key), at)


def _correct(figure: Figure, old: Row | None, new: Row | None, at: datetime) -> None:
    row = new or old
    assert row
    change = (new.amount if new else 0) - (old.amount if old else 0)
    entries = [(old.place.at, old.amount, old.note)] if old else []
    entries += [(at, change, row.note if change > 0 else f"Reversed: {(old or row).note}")]
    entries += [(new.place.at, -new.amount, MOVED)] if new else []

    order = Order.objects.select_related("workspace").get(pk=row.page_id)
    zone = ZoneInfo(order.workspace.time_zone)
    names = {"figure": figure.name, "ref": row.ref, "provider_ref": row.provider_ref}
    by_day: dict[date, Correction] = {}
    for moment, amount, note in entries:
        blank = Correction(workspace=order.workspace, order=order, at=moment, amount=0, **names)
        correction = by_day.setdefault(moment.astimezone(zone).date(), blank)
        correction.amount, correction.note = correction.amount + amount, note
    Correction.objects.bulk_create(each for each in by_day.values() if each.amount)
