"""Open carts with two holds each, of which some have expired."""

from datetime import datetime

from django.db import connection
from django.db.models import QuerySet

from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads import stock
from benchmarks.workloads.contest import State, Workload, audit, events_of
from commerce.models import Cart, CartItem, Hold, Movement, Stock
from sweeps.db.sql import among


def seed(backlog: Backlog, skus: int = 100) -> None:
    carts, home, ref = backlog.records, fill_workspaces(backlog.workspaces), Sql("'cart-' || i")
    fill(Cart, carts, workspace=home, ref=ref, created_at=YESTERDAY, expires_at=backlog.deadline())
    shared = stock.fill_stock(backlog.workspaces, skus, carts)
    fill(CartItem, 2 * carts, cart=Sql("i / 2 + 1"), **shared)
    stock.fill_holds(2 * carts, shared, item=Sql("i + 1"), expires_at=backlog.deadline("i / 2"))


def poison(pks: set[int]) -> None:
    """Move a hold of each to a SKU whose counter has drifted to 0, and cannot cover it."""
    for pk in pks:
        hold = Hold.objects.filter(item__cart=pk).select_related("stock").earliest("pk")
        hold.stock.reserved -= hold.quantity
        hold.stock.save()
        drifted = Stock.objects.create(workspace_id=hold.workspace_id, sku=f"drifted-{pk}")
        Hold.objects.filter(pk=hold.pk).update(stock=drifted)
        CartItem.objects.filter(holds=hold).update(stock=drifted)
        Movement.objects.filter(hold=hold, kind=Movement.Kind.ORDER_RESERVE).update(stock=drifted)


def due(now: datetime) -> QuerySet[Cart]:
    expired = Cart.objects.filter(status=Cart.Status.OPEN, expires_at__lte=now)
    return expired.order_by("expires_at", "pk")


def abandon(cart: Cart, now: datetime) -> None:
    cart.status = Cart.Status.ABANDONED
    cart.save(update_fields=["status"])
    audit(cart, "cart.abandoned", now)
    stock.release(Hold.objects.filter(item__cart=cart), "cart abandoned", now)


ABANDON_ALL = """
WITH carts AS (
    UPDATE commerce_cart SET status = 'abandoned' WHERE status = 'open' AND expires_at <= %(now)s
    RETURNING id, workspace_id, ref
), events AS (
    INSERT INTO sweeps_event
        (workspace_id, kind, at, actor, record_type, record_id, record_ref, reason, payload)
    SELECT workspace_id, 'cart.abandoned', %(now)s, 'system', 'commerce.cart', id, ref, '', '{}'
    FROM carts
), holds AS (
    UPDATE commerce_hold hold SET status = 'released'
    FROM carts JOIN commerce_cartitem item ON item.cart_id = carts.id
    WHERE hold.item_id = item.id AND hold.status = 'active'
    RETURNING hold.id, hold.workspace_id, hold.stock_id, hold.quantity
), movements AS (
    INSERT INTO commerce_movement
        (workspace_id, stock_id, hold_id, kind, quantity, reserved_change, note, at)
    SELECT workspace_id, stock_id, id, 'ORDER_RELEASE', quantity, 0, 'cart abandoned', %(now)s
    FROM holds
), vouchers AS (
    UPDATE commerce_voucher SET status = 'available', hold_id = NULL
    WHERE hold_id IN (SELECT id FROM holds)
)
UPDATE commerce_stock SET reserved = reserved - freed.quantity
FROM (SELECT stock_id, SUM(quantity) AS quantity FROM holds GROUP BY 1) freed
WHERE id = freed.stock_id
"""


def abandon_all(now: datetime) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL jit = off")  # As the engine does.
        cursor.execute(ABANDON_ALL, {"now": now})


def state(pks: list[int]) -> State:
    return {
        "carts": Cart.objects.filter(among("pk", pks)).values_list("pk", "status"),
        "events": events_of(Cart, pks).filter(kind__startswith="cart."),
        **stock.state(Hold.objects.filter(among("item__cart", pks))),
    }


WORKLOAD = Workload("checkout.abandon_expired_carts", due, abandon, state, abandon_all)
