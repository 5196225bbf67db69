"""Read the lines of many orders at once, and lock their stock. Removed lines are left out."""

from django.db.models import QuerySet

from commerce.actions.goods.holds import lock_stock_by_id, without_holds
from commerce.models import Hold, Order, OrderLine
from sweeps.toolkit.db import Statement, among, compiled, fetch_all, id_list, pks_of, select


def lines_of(orders: QuerySet[Order]) -> list[OrderLine]:
    return [line for line in fetch_all(OrderLine, pks_of(orders), by="order") if line.quantity]


def line_ids(orders: QuerySet[Order]) -> QuerySet[OrderLine]:
    return id_list(OrderLine, _column("pk", pks=pks_of(orders)))


def lock_stock_of(orders: QuerySet[Order]) -> None:
    lock_stock_by_id(set(_column("stock", pks=pks_of(orders))))


def unheld(orders: QuerySet[Order]) -> list[OrderLine]:
    """The lines that have no active or confirmed hold."""
    return _unheld(pks=pks_of(orders))


def active_holds(lines: QuerySet[OrderLine]) -> QuerySet[Hold]:
    return id_list(Hold, _active_holds(pks=pks_of(lines)))


def _lines(order_ids: list[int]) -> QuerySet[OrderLine]:
    return OrderLine.objects.filter(among("order", order_ids), quantity__gt=0).order_by()


@compiled
def _column(name: str, *, pks: list[int]) -> Statement[list[int]]:
    return select(_lines(pks).values_list(name, flat=True))


@compiled
def _unheld(*, pks: list[int]) -> Statement[list[OrderLine]]:
    return select(without_holds(_lines(pks)))


@compiled
def _active_holds(*, pks: list[int]) -> Statement[list[int]]:
    return select(Hold.objects.active().filter(among("line", pks)).values_list("pk", flat=True))
