"""Open and change carts, and place orders. Each step reserves all the stock it needs, or none."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, QuerySet, When

from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.goods import obligations
from commerce.actions.goods.holds import lock_stock, release_holds, reserve_holds, reserve_lines
from commerce.models import Cart, CartItem, Hold, Order, OrderLine, Stock
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import among, insert_all, locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import save_new


class CartClosed(Problem):
    code = "cart_closed"


class CartChanged(Problem):
    code = "cart_changed"


class Wanted(NamedTuple):
    quantity: int
    hold_expires_at: datetime | None = None  # None means when the cart expires.


def open_cart(cart: Cart, contents: Mapping[Stock, Wanted], context: Context) -> QuerySet[Cart]:
    save_new(cart)
    events.record_one(cart, "cart.opened", context)
    _fill(cart, contents, context)
    return cart.row


def change_cart(row: QuerySet[Cart], contents: Mapping[Stock, Wanted], context: Context) -> None:
    """Replace the cart's items. Stock that it already holds cannot be lost to another cart."""
    cart = lock_open_cart(row)
    events.record(row, "cart.changed", context)
    _fill(cart, contents, context)


def lock_open_cart(row: QuerySet[Cart]) -> Cart:
    """Lock and return the cart. An expired cart still holds its stock until a sweep abandons it."""
    if (cart := locked(row).get()).status != Cart.Status.OPEN:
        raise CartClosed(f"Cart {cart.ref!r} has been {cart.status}. Open a new one.")
    return cart


def place_order(
    order: Order, lines: list[tuple[Stock, int]], cart: QuerySet[Cart] | None, context: Context
) -> QuerySet[Order]:
    """With a cart, its holds move to the order, and `lines`, if given, must match its items."""
    items = [] if cart is None else _items_to_order(lock_open_cart(cart), lines)
    save_new(order)
    row = order.row
    rows = [
        OrderLine(workspace=order.workspace, order=order, stock=stock, quantity=quantity)
        for stock, quantity in [(item.stock, item.quantity) for item in items] or lines
    ]
    insert_all(rows)
    events.record(row, "order.placed", context, {"cart": items[0].cart.ref} if items else {})
    if cart is not None:
        _move_holds(dict(zip(items, rows, strict=True)))
        cart.update(status=Cart.Status.ORDERED)
        events.record(cart, "cart.ordered", context, {"order": order.ref})
    reserve_lines(order.lines.all(), "order placed", context)
    obligations.refresh(order.lines.all())
    leases = Hold.objects.filter(line__order=order, lease=Hold.Lease.PENDING)
    coordination.prompt("checkout.confirm_placed_leases", leases, context)
    start_fulfillment(row, context)
    return row


def _fill(cart: Cart, contents: Mapping[Stock, Wanted], context: Context) -> None:
    held = list(locked(Hold.objects.active().filter(item__cart=cart)))
    quantities = {stock.pk: wanted.quantity for stock, wanted in contents.items()}
    kept = {hold.stock_id: hold for hold in held if hold.quantity == quantities.get(hold.stock_id)}
    lock_stock(Stock.objects.filter(among("pk", {*quantities, *(each.stock_id for each in held)})))
    ended = among("pk", (hold.pk for hold in held if kept.get(hold.stock_id) != hold))
    release_holds(Hold.objects.filter(ended), "cart changed", context)

    # The ledger refers to an item's holds, so a removed item is kept with a quantity of 0.
    listed = {item.stock_id: item for item in cart.items.exclude(quantity=0)}
    cart.items.exclude(among("pk", (hold.item_id for hold in kept.values()))).update(quantity=0)
    items, holds = [], []
    for stock, (quantity, until) in contents.items():
        if (hold := kept.get(stock.pk)) is None:
            item = listed.get(stock.pk) or CartItem(
                workspace=cart.workspace, cart=cart, stock=stock
            )
            item.quantity, item.stale = quantity, False
            hold = Hold(
                workspace=cart.workspace,
                item=item,
                stock=stock,
                quantity=quantity,
                created_at=context.now,
            )
            items.append(item)
            holds.append(hold)
        hold.expires_at = until or cart.expires_at
    CartItem.objects.bulk_update([item for item in items if item.pk], ["quantity", "stale"])
    CartItem.objects.bulk_create([item for item in items if not item.pk])
    Hold.objects.bulk_update(kept.values(), ["expires_at"])
    made = among("pk", (hold.pk for hold in Hold.objects.bulk_create(holds)))
    reserve_holds(Hold.objects.filter(made), "added to a cart")


def _items_to_order(cart: Cart, expected: list[tuple[Stock, int]]) -> list[CartItem]:
    items = list(cart.items.exclude(quantity=0).select_related("stock").order_by("pk"))
    if not items:
        raise CartChanged(f"Cart {cart.ref!r} is empty.")
    difference: Counter[Stock] = Counter()
    for stock, quantity in [*expected, *((item.stock, -item.quantity) for item in items)]:
        difference[stock] += quantity
    if expected and (mismatched := [stock.sku for stock, count in difference.items() if count]):
        raise CartChanged(
            f"Cart {cart.ref!r} has another quantity of {mismatched[0]!r} than `lines` says."
        )
    return items


def _move_holds(lines: Mapping[CartItem, OrderLine]) -> None:
    holds = locked(Hold.objects.active().filter(among("item", (item.pk for item in lines))))
    line_of_item = Case(*(When(item=item, then=line.pk) for item, line in lines.items()))
    holds.update(line=line_of_item, item=None, expires_at=None)
    holds.exclude(stock__supplier="").update(lease=Hold.Lease.PENDING)
