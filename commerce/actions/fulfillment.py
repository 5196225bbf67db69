"""Fulfillment is repeatable line by line: a line whose hold is confirmed is not served again.

Stock leaves the shelf only once the fulfillment service, if there is one, has taken the order.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from hashlib import sha256
from uuid import uuid4

from django.db import transaction
from django.db.models import QuerySet

from commerce.actions import flags
from commerce.actions.holds import (
    choose_vouchers,
    confirm_holds,
    hold_again,
    lock_stock,
    without_holds,
)
from commerce.actions.obligations import evaluate_obligations, mark_stale
from commerce.facts.orders import FULFILLABLE
from commerce.models import Grant, Hold, Order, OrderLine, Stock
from sweeps import Context, coordination, events
from sweeps.models.owned import NAME_LENGTH
from sweeps.problems import Problem
from sweeps.sql import locked, matching
from sweeps.times import LATEST

PROMPTLY = "fulfillment.fulfill_paid_orders"
SAFETY_NET = "fulfillment.fulfill_stuck_orders"


def start_fulfillment(orders: QuerySet[Order], context: Context) -> None:
    """Have those that can be fulfilled go now, unless the safety net is already sending them."""
    cleared = locked(orders, *FULFILLABLE.values())
    ready = matching(cleared, fulfill_at=None, fulfillment_sent_at=None)
    ready.update(fulfill_at=context.now)
    coordination.prompt(PROMPTLY, ready, context)
    if (sent := matching(cleared, fulfillment_sent_at__isnull=False)).exists():
        # One whose reply was lost, and that a refund then held up, was parked meanwhile.
        for name in (PROMPTLY, SAFETY_NET):
            coordination.try_once_more(name, sent, context)


def prepare_delivery(order: QuerySet[Order], context: Context) -> str:
    """Return the key to send the order under. Raises first if it could not then be fulfilled."""
    order = locked(order)
    with transaction.atomic():
        fulfill_order(order, context)
        transaction.set_rollback(True)
    evaluate_obligations(_lines(order), context)
    order.filter(fulfillment_key="").update(fulfillment_key=str(uuid4()))
    order.filter(fulfillment_sent_at=None).update(fulfillment_sent_at=context.now)
    return order.get().fulfillment_key


def fulfill_order(order: QuerySet[Order], context: Context) -> None:
    order = locked(order)
    if line := without_holds(_lines(order)).select_related("stock").first():
        raise Problem(f"The line for {line.quantity} of {line.stock.sku!r} has no live hold.")
    record_delivery(order, context)


def record_delivery(
    order: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """The order has been handed over on our behalf, so its holds and grants follow."""
    order = locked(order)
    if (void := matching(order, status=Order.Status.VOID)).exists():
        flags.flag_void_deliveries(void, context, certain=True)
        order.update(fulfillment_sent_at=None)
        return
    _issue_grants(order.get(), context)
    mark_fulfilled(order, context, codes)


def mark_fulfilled(
    orders: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """These orders were delivered, so their stock leaves the shelf.

    `codes` are the vouchers that a shop handed out by itself, by the id of their line.
    """
    orders = locked(orders, status__in=Order.UNFINISHED)
    orders.update(
        status=Order.Status.FULFILLED,
        fulfilled_at=context.now,
        fulfill_at=None,
        fulfillment_sent_at=None,
        released_at=None,
    )
    _lines(orders).update(obligation=OrderLine.Obligation.FULFILLED, stale_at=None)
    lock_stock(Stock.objects.filter(pk__in=_lines(orders).values("stock")))
    hold_again(_lines(orders), "order fulfilled", context)
    holds = Hold.objects.active().filter(line__order__in=orders)
    for line_id, chosen in (codes or {}).items():
        for hold in holds.filter(line=line_id):
            choose_vouchers(hold, chosen)
    confirm_holds(holds, "order fulfilled", context)
    events.record(orders, "order.fulfilled", context)
    flags.unflag_orders(orders, "The order was fulfilled.", context)
    flags.flag_refunds(orders, context)


def fail_fulfillment(
    order: QuerySet[Order], error: str, context: Context, *, refused: bool
) -> None:
    """Only a definite refusal frees the key. After anything else, the order may have gone out."""
    order = locked(order)
    if refused:
        forget_delivery(order)
    in_doubt = order.filter(fulfillment_sent_at__isnull=False).exists()
    why = f"{error} The order may have been delivered." if in_doubt else error
    payload = {"source": "fulfillment-sweeper", "error": error}
    flags.flag_orders(order, why, context, kind=flags.FULFILLMENT_FAILED, payload=payload)


def is_being_sent(order: QuerySet[Order]) -> bool:
    return any(coordination.is_calling(name, order) for name in (PROMPTLY, SAFETY_NET))


def forget_delivery(order: QuerySet[Order]) -> None:
    locked(order).update(fulfillment_key="", fulfillment_sent_at=None)


def resume_order(order: QuerySet[Order], context: Context) -> None:
    """Put an order back on its way, with new holds and leases where it has lost its own."""
    order = locked(order, status__in=Order.UNFINISHED)
    if order.filter(status=Order.Status.NEEDS_ATTENTION).update(status=Order.Status.PENDING):
        events.record(order, "order.resumed", context)
        # The sweep that failed has let go of the order, so this starts even one that was sent.
        order.update(fulfill_at=context.now)
    order.update(released_at=None)
    leases = Hold.objects.active().filter(line__order__in=order)
    hold_again(_lines(order), "order resumed", context)
    leases.filter(lease=Hold.Lease.REFUSED).update(lease=Hold.Lease.PENDING, lease_key="")
    mark_stale(order, context)
    flags.flag_refunds(order, context)
    pending = leases.filter(lease=Hold.Lease.PENDING)
    coordination.prompt("checkout.confirm_placed_leases", pending, context)

    if not matching(order, *FULFILLABLE.values()).exists():
        order.filter(fulfillment_sent_at=None).update(fulfill_at=None)
        flags.unflag_orders(order, "The order is on its way again.", context)
    elif order.filter(fulfill_at=None, fulfillment_sent_at__isnull=False).exists():
        coordination.prompt(SAFETY_NET, order, context)
    else:
        order.update(fulfill_at=context.now)
        coordination.prompt(PROMPTLY, order, context)


def grant_refs(order: Order) -> dict[str, OrderLine]:
    """The lines that grant access, each by the ref of its grant, which is how it is issued once."""
    name = order.ref
    if len(name) > NAME_LENGTH - 10:
        name = f"{name[:150]}-{sha256(name.encode()).hexdigest()[:16]}"
    lines = enumerate(order.lines.select_related("stock").order_by("pk"), 1)
    return {f"{name}/{number}": line for number, line in lines if line.stock.grant_days}


def _issue_grants(order: Order, context: Context) -> None:
    for ref, line in grant_refs(order).items():
        days = min((line.stock.grant_days or 0) * line.quantity, (LATEST - context.now).days)
        terms = {
            "holder": order.customer or order.ref,
            "valid_until": context.now + timedelta(days),
        }
        grant, issued = Grant.objects.get_or_create(
            workspace_id=order.workspace_id, ref=ref, defaults=terms
        )
        if issued:
            events.record_one(grant, "grant.issued", context, {"order": order.ref})


def _lines(orders: QuerySet[Order]) -> QuerySet[OrderLine]:
    return OrderLine.objects.filter(order__in=orders)
