"""Changing an order's total or lines before it is delivered. It applies whole, or not at all."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from hashlib import sha256

from django.db.models import QuerySet

from commerce.actions.goods.holds import hold_again, lock_stock, release_holds
from commerce.actions.money import books, debts
from commerce.actions.money.billing import fit_bills
from commerce.actions.orders import extend_orders
from commerce.facts import orders as facts
from commerce.models import Hold, Order, OrderLine, Stock
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.errors import Problem

TIME_TO_PAY = timedelta(days=1)
MOST_REMEMBERED = 100

Lines = Sequence[tuple[Stock, int]]


class OrderClosed(Problem):
    code = "order_closed"


def amend_order(
    this: QuerySet[Order], context: Context, *, total: int | None = None, lines: Lines | None = None
) -> bool:
    """`lines` is the whole new list. False if the order is like that already."""
    this = locked(this)
    order = this.get()
    if order.status not in Order.UNFINISHED:
        raise OrderClosed(f"Order {order.ref!r} is {order.status} already.")
    stored = list(order.lines.exclude(quantity=0).select_related("stock").order_by("pk"))
    had = [(line.stock, line.quantity) for line in stored]
    total, lines = order.total if total is None else total, had if lines is None else lines
    if (was := digest(order.total, _named(had))) == digest(total, _named(lines)):
        return False
    if order.fulfillment_sent_at:
        raise Problem("The order has been sent for fulfillment, and may have been delivered.")
    before, was_short = books.standing(this), this.filter(facts.SHORT).exists()
    deposit = order.deposit and min(order.deposit, total)
    this.update(
        total=total,
        deposit=deposit,
        waived=0,
        cleared_at=context.now,
        amended_from=[*order.amended_from, was][-MOST_REMEMBERED:],
    )
    if total < order.total:
        debts.count_as_surplus(this)
    fit_bills(order, total, deposit, context)
    _replace_lines(order, stored, lines, context)
    change = {"total": [order.total, total], "currency": order.currency}
    if sorted(_named(had)) != sorted(_named(lines)):
        change["lines"] = [_spelled(had), _spelled(lines)]
    events.record(this, "order.amended", context, change)
    if not was_short:  # Or an order that was paid in time would be voided at once.
        extend_orders(this.filter(facts.SHORT), context.now + TIME_TO_PAY, context)
    books.follow(this, before, context)
    return True


def digest(total: int, lines: Iterable[tuple[str, int]]) -> str:
    return sha256(repr((total, sorted(lines))).encode()).hexdigest()


def _replace_lines(order: Order, stored: list[OrderLine], wanted: Lines, context: Context) -> None:
    """A line that stays as it is keeps its hold, its vouchers and its lease."""
    new, gone = list(wanted), []
    for line in stored:
        if (line.stock, line.quantity) in new:
            new.remove((line.stock, line.quantity))
        else:
            gone.append(line)
    holds = Hold.objects.filter(among("line", (line.pk for line in gone)))
    if served := holds.filter(status=Hold.Status.CONFIRMED).first():
        raise Problem(f"The line for {served.stock.sku!r} has been delivered, so it must stay.")
    touched = [*(line.stock_id for line in gone), *(stock.pk for stock, _ in new)]
    lock_stock(Stock.objects.filter(among("pk", touched)))
    release_holds(holds, "order amended", context)
    changed = []
    for stock, quantity in new:
        line = next((each for each in gone if each.stock == stock), None) or OrderLine(
            workspace_id=order.workspace_id, order=order, stock=stock
        )
        gone = [each for each in gone if each is not line]
        line.quantity = quantity
        line.save()
        changed.append(line.pk)
    order.lines.filter(among("pk", (line.pk for line in gone))).update(quantity=0)
    if order.released_at is None:
        hold_again(OrderLine.objects.filter(among("pk", changed)), "order amended", context)
        leases = Hold.objects.active().filter(line__order=order, lease=Hold.Lease.PENDING)
        coordination.prompt("checkout.confirm_placed_leases", leases, context)


def _named(lines: Lines) -> list[tuple[str, int]]:
    return [(stock.sku, quantity) for stock, quantity in lines]


def _spelled(lines: Lines) -> str:
    return ", ".join(f"{quantity} of {stock.sku}" for stock, quantity in lines)
