"""A buyer's way from a cart to an order. Each step reserves all that it needs, or nothing."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.holds import hold_again, lock_stock, release_holds, reserve_holds
from commerce.actions.obligations import CURRENT
from commerce.models import Cart, CartItem, Hold, Order, OrderLine, Stock
from sweeps import Context, coordination, events
from sweeps.models.owned import save_new
from sweeps.problems import Problem
from sweeps.sql import among, locked


class CartClosed(Problem):
    code = "cart_closed"


class CartChanged(Problem):
    code = "cart_changed"


class Wanted(NamedTuple):
    quantity: int
    hold_expires_at: datetime | None = None  # None for as long as the cart lasts.


def open_cart(cart: Cart, contents: Mapping[Stock, Wanted], context: Context) -> QuerySet[Cart]:
    save_new(cart)
    events.record_one(cart, "cart.opened", context)
    _fill(cart, contents, context)
    return Cart.objects.filter(pk=cart.pk)


def change_cart(this: QuerySet[Cart], contents: Mapping[Stock, Wanted], context: Context) -> None:
    """Make these its items. What it holds already is never given up in between."""
    cart = still_open(this)
    events.record(this, "cart.changed", context)
    _fill(cart, contents, context)


def still_open(this: QuerySet[Cart]) -> Cart:
    """Until a sweep abandons it, even a cart that has expired still has its stock to sell."""
    if (cart := locked(this).get()).status != Cart.Status.OPEN:
        raise CartClosed(f"Cart {cart.ref!r} has been {cart.status}. Open a new one.")
    return cart


def place_order(
    order: Order, lines: list[tuple[Stock, int]], cart: QuerySet[Cart] | None, context: Context
) -> QuerySet[Order]:
    """With a cart, its holds move to the order, and any `lines` must be what the cart has."""
    items = [] if cart is None else _items_to_order(still_open(cart), lines)
    save_new(order)
    this = Order.objects.filter(pk=order.pk)
    rows = OrderLine.objects.bulk_create(
        OrderLine(workspace=order.workspace, order=order, stock=stock, quantity=quantity)
        for stock, quantity in [(item.stock, item.quantity) for item in items] or lines
    )
    events.record(this, "order.placed", context, {"cart": items[0].cart.ref} if items else {})
    if cart is not None:
        _move_holds(dict(zip(items, rows, strict=True)))
        cart.update(status=Cart.Status.ORDERED)
        events.record(cart, "cart.ordered", context, {"order": order.ref})
    hold_again(order.lines.all(), "order placed", context)
    order.lines.update(obligation=CURRENT)
    leases = Hold.objects.filter(line__order=order, lease=Hold.Lease.PENDING)
    coordination.prompt("checkout.confirm_placed_leases", leases, context)
    start_fulfillment(this, context)
    return this


def _fill(cart: Cart, contents: Mapping[Stock, Wanted], context: Context) -> None:
    held = list(locked(Hold.objects.active().filter(item__cart=cart)))
    kept = {
        hold.stock_id: hold
        for hold in held
        if hold.quantity == contents.get(Stock(pk=hold.stock_id), Wanted(0)).quantity
    }
    touched = {hold.stock_id for hold in held} | {stock.pk for stock in contents}
    lock_stock(Stock.objects.filter(among("pk", touched)))
    ended = among("pk", (hold.pk for hold in held if kept.get(hold.stock_id) != hold))
    release_holds(Hold.objects.filter(ended), "cart changed", context)

    # The ledger refers to an item's holds, so a removed item stays, with a quantity of nothing.
    cart.items.update(quantity=0, stale=False)
    items = {item.stock_id: item for item in cart.items.all()}
    items |= {hold.stock_id: CartItem(pk=hold.item_id) for hold in kept.values()}
    new = [
        CartItem(workspace_id=cart.workspace_id, cart=cart, stock=stock, quantity=0)
        for stock in contents
        if stock.pk not in items
    ]
    items |= {item.stock_id: item for item in CartItem.objects.bulk_create(new)}
    holds = []
    for stock, wanted in contents.items():
        item = items[stock.pk]
        item.quantity = wanted.quantity
        hold = kept.get(stock.pk) or Hold(
            workspace_id=cart.workspace_id,
            stock=stock,
            item=item,
            quantity=item.quantity,
            created_at=context.now,
        )
        hold.expires_at = wanted.hold_expires_at or cart.expires_at
        holds.append(hold)
    CartItem.objects.bulk_update(items.values(), ["quantity"])
    Hold.objects.bulk_update(kept.values(), ["expires_at"])
    made = Hold.objects.bulk_create(hold for hold in holds if hold.pk is None)
    reserve_holds(Hold.objects.filter(among("pk", (hold.pk for hold in made))), "added to a cart")


def _items_to_order(cart: Cart, expected: list[tuple[Stock, int]]) -> list[CartItem]:
    items = list(cart.items.exclude(quantity=0).select_related("stock").order_by("pk"))
    if not items:
        raise CartChanged(f"Cart {cart.ref!r} is empty.")
    difference: Counter[Stock] = Counter()
    for stock, quantity in [*expected, *((item.stock, -item.quantity) for item in items)]:
        difference[stock] += quantity
    if expected and (odd := [stock.sku for stock, count in difference.items() if count]):
        raise CartChanged(
            f"Cart {cart.ref!r} has another quantity of {odd[0]!r} than `lines` says."
        )
    return items


def _move_holds(lines: Mapping[CartItem, OrderLine]) -> None:
    by_id: dict[int | None, OrderLine] = {item.pk: line for item, line in lines.items()}
    holds = list(locked(Hold.objects.active().filter(among("item", by_id))))
    for hold in holds:
        line = by_id[hold.item_id]
        hold.item, hold.line, hold.expires_at = None, line, None
        hold.lease = Hold.Lease.PENDING if line.stock.supplier else ""
    Hold.objects.bulk_update(holds, ["item", "line", "expires_at", "lease"])
