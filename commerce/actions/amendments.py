"""Change an order's total or lines before delivery. An amendment applies in full, or not at all."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet

from commerce.actions import books, limits
from commerce.actions.goods.holds import lock_stock, release_holds, reserve_lines
from commerce.actions.money import debts
from commerce.actions.money.billing import fit_bills
from commerce.actions.orders import extend_orders
from commerce.facts import orders as facts
from commerce.models import Hold, Order, OrderLine, Stock
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import fields

TIME_TO_PAY = timedelta(days=1)
MOST_REMEMBERED = 100

Lines = Sequence[tuple[Stock, int]]
Unstocked = Sequence[dict[str, Any]]  # As in `Order.unstocked_lines`.


class OrderClosed(Problem):
    code = "order_closed"


def amend_order(
    row: QuerySet[Order],
    context: Context,
    *,
    total: int | None = None,
    lines: Lines | None = None,
    unstocked: Unstocked | None = None,
) -> bool:
    """Each list replaces all the lines of its kind. Return False if nothing would change."""
    row = locked(row)
    order = row.get()
    if order.status not in Order.UNFINISHED:
        raise OrderClosed(f"Order {order.ref!r} is {order.status} already.")
    stored = list(order.lines.exclude(quantity=0).select_related("stock").order_by("pk"))
    old_lines = [(line.stock, line.quantity) for line in stored]
    total = order.total if total is None else total
    lines = old_lines if lines is None else lines
    unstocked = order.unstocked_lines if unstocked is None else unstocked
    old_digest = digest(order.total, _with_skus(old_lines), order.unstocked_lines)
    if old_digest == digest(total, _with_skus(lines), unstocked):
        return False
    if len(lines) > max(fields.MOST_CHILDREN, len(old_lines)):
        raise limits.too_many(order.ref, "lines")
    if order.fulfillment_sent_at:
        raise Problem("The order has been sent for fulfillment, and may have been delivered.")
    before, was_short = books.snapshot(row), row.filter(facts.SHORT).exists()
    deposit = order.deposit and min(order.deposit, total)
    row.update(
        total=total,
        deposit=deposit,
        unstocked_lines=unstocked,
        waived=0,
        cleared_at=context.now,
        amended_from=[*order.amended_from, old_digest][-MOST_REMEMBERED:],
    )
    if total < order.total:
        debts.count_as_surplus(row)
    fit_bills(order, total, deposit, context)
    _replace_lines(order, stored, lines, context)
    change = {"total": [order.total, total], "currency": order.currency}
    old = _all(_with_skus(old_lines), order.unstocked_lines)
    if sorted(old) != sorted(new := _all(_with_skus(lines), unstocked)):
        change["lines"] = [_describe(old), _describe(new)]
    events.record(row, "order.amended", context, change)
    if not was_short:  # Otherwise an order that was paid in time could be voided at once.
        extend_orders(row.filter(facts.SHORT), context.now + TIME_TO_PAY, context)
    books.apply_consequences(row, before, context)
    return True


def digest(total: int, lines: Iterable[tuple[str, int]], unstocked: Unstocked) -> str:
    return sha256(repr((total, sorted(_all(lines, unstocked)))).encode()).hexdigest()


def _all(lines: Iterable[tuple[str, int]], unstocked: Unstocked) -> list[tuple[str, int]]:
    return [*lines, *((f"{each['sku']} (unstocked)", each["quantity"]) for each in unstocked)]


def _replace_lines(order: Order, stored: list[OrderLine], wanted: Lines, context: Context) -> None:
    """An unchanged line keeps its hold, its vouchers and its lease."""
    new, removed = list(wanted), []
    for line in stored:
        if (line.stock, line.quantity) in new:
            new.remove((line.stock, line.quantity))
        else:
            removed.append(line)
    holds = Hold.objects.filter(among("line", (line.pk for line in removed)))
    if delivered := holds.filter(status=Hold.Status.CONFIRMED).first():
        raise Problem(f"The line for {delivered.stock.sku!r} has been delivered, so it must stay.")
    touched = [*(line.stock_id for line in removed), *(stock.pk for stock, _ in new)]
    lock_stock(Stock.objects.filter(among("pk", touched)))
    release_holds(holds, "order amended", context)
    changed = []
    for stock, quantity in new:
        line = next((each for each in removed if each.stock == stock), None) or OrderLine(
            workspace_id=order.workspace_id, order=order, stock=stock
        )
        removed = [each for each in removed if each is not line]
        line.quantity = quantity
        line.save()
        changed.append(line.pk)
    order.lines.filter(among("pk", (line.pk for line in removed))).update(quantity=0)
    if order.released_at is None:
        reserve_lines(OrderLine.objects.filter(among("pk", changed)), "order amended", context)
        leases = Hold.objects.active().filter(line__order=order, lease=Hold.Lease.PENDING)
        coordination.prompt("checkout.confirm_placed_leases", leases, context)


def _with_skus(lines: Lines) -> list[tuple[str, int]]:
    return [(stock.sku, quantity) for stock, quantity in lines]


def _describe(lines: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{quantity} of {sku}" for sku, quantity in lines)
