"""Read the lines of many orders at once, lock their stock, and check that they can be served."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Q, QuerySet

from commerce.actions.goods.holds import FOREIGN_STOCK, StockDrift, check_reserved, lock_stock_by_id
from commerce.facts.stock import ledger_ended
from commerce.models import Hold, Movement, Order, OrderLine
from sweeps.toolkit.db import fetch_all, id_list, load_all, matching, pks_of
from sweeps.toolkit.errors import Problem

_ENDED_IN_LEDGER = Q(ledger_ended(Movement.Kind.ORDER_CONFIRM)) | Q(
    ledger_ended(Movement.Kind.ORDER_RELEASE)
)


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


def check_confirmable(lines: Sequence[OrderLine], holds: Sequence[Hold]) -> None:
    """Raise if `confirm_holds` would fail for one of the orders. Nothing is changed or locked."""
    active = [hold for hold in holds if hold.status == Hold.Status.ACTIVE]
    stock = {(each.workspace_id, each.pk): each for each in load_all(active, "stock")}
    order_of: dict[int | None, int] = {line.pk: line.order_id for line in lines}
    held: Counter[tuple[int, int, int]] = Counter()
    for hold in active:
        held[order_of[hold.line_id], hold.workspace_id, hold.stock_id] += hold.quantity
    for (_, workspace_id, stock_id), quantity in held.items():
        if (workspace_id, stock_id) not in stock:
            raise StockDrift(FOREIGN_STOCK)
        check_reserved(stock[workspace_id, stock_id], quantity)
    if ended := pks_of(matching(id_list(Hold, (hold.pk for hold in active)), _ENDED_IN_LEDGER)):
        sku = next(hold.stock.sku for hold in active if hold.pk in ended)
        raise StockDrift(
            f"A hold of {sku!r} is active, but the ledger has ended it. "
            "Recount its reserved stock, then retry."
        )
