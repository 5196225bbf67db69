"""Read the lines of many orders at once, lock their stock, and check that they can be served."""

from collections.abc import Sequence

from django.db.models import QuerySet

from commerce.actions.goods.holds import lock_stock_by_id
from commerce.models import Hold, Order, OrderLine
from sweeps.toolkit.db import fetch_all, pks_of
from sweeps.toolkit.errors import Problem


def lines_of(orders: QuerySet[Order]) -> list[OrderLine]:
    """The lines that have not been removed, in id order."""
    return [line for line in fetch_all(OrderLine, pks_of(orders), by="order") if line.quantity]


def holds_of(lines: Sequence[OrderLine]) -> list[Hold]:
    return fetch_all(Hold, (line.pk for line in lines), by="line")


def lock_stock_of(orders: QuerySet[Order]) -> None:
    lock_stock_by_id({line.stock_id for line in lines_of(orders)})


def unheld(lines: Sequence[OrderLine], holds: Sequence[Hold]) -> list[OrderLine]:
    """The lines that have no active or confirmed hold among `holds`."""
    held = {hold.line_id for hold in holds if hold.status != Hold.Status.RELEASED}
    return [line for line in lines if line.pk not in held]


def check_held(lines: Sequence[OrderLine], holds: Sequence[Hold]) -> None:
    if line := next(iter(unheld(lines, holds)), None):
        raise Problem(f"The line for {line.quantity} of {line.stock.sku!r} has no live hold.")
