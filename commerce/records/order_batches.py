"""Export a batch of orders that are in memory, reading their parts with cached statements.

The records equal those of `Orders.rows`, whose prefetching costs more than a small batch may take.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from commerce.actions.goods.lines import lines_of
from commerce.models import Adjustment, Bill, Hold, Order, Payment, Voucher
from commerce.records.orders import Orders
from sweeps.toolkit.db import Statement, among, compiled, fetch_all, id_list, load_all, select


def exported(orders: Sequence[Order]) -> list[dict[str, Any]]:
    pks = [order.pk for order in orders]
    lines: list[Any] = lines_of(id_list(Order, pks))
    load_all(lines, "stock")
    for line in lines:
        line.sku = line.stock.sku
    holds = fetch_all(Hold, (line.pk for line in lines), by="line")
    vouchers = _vouchers(hold_ids=[hold.pk for hold in holds])
    bills = sorted(fetch_all(Bill, pks, by="order"), key=attrgetter("due_at"))
    _attach(holds, "listed", vouchers, "hold_id")
    _attach(lines, "listed", holds, "line_id")
    _attach(orders, "listed", lines, "order_id")
    _attach(orders, "listed_payments", fetch_all(Payment, pks, by="order"), "order_id")
    _attach(orders, "listed_adjustments", fetch_all(Adjustment, pks, by="order"), "order_id")
    _attach(orders, "listed_bills", bills, "order_id")
    return [Orders().exported(order, order.workspace.slug) for order in orders]


def _attach(parents: Sequence[Any], name: str, children: Sequence[Any], link: str) -> None:
    """Give each parent the list of its children, as the attribute `name`."""
    lists: dict[int, list[Any]] = {parent.pk: [] for parent in parents}
    for child in children:
        lists[getattr(child, link)].append(child)
    for parent in parents:
        setattr(parent, name, lists[parent.pk])


@compiled
def _vouchers(*, hold_ids: list[int]) -> Statement[list[Voucher]]:
    # The database sorts them, so that its collation applies as it does in an export.
    return select(Voucher.objects.filter(among("hold", hold_ids)).order_by("code"))
