"""Start, record, fail and resume an order's fulfillment.

Stock is deducted only once the fulfillment service, if there is one, has accepted the order.
Repeating is safe: a line whose hold is confirmed is not served again.
"""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import F, QuerySet

from commerce.actions import flags
from commerce.actions.goods import access
from commerce.actions.goods.holds import (
    choose_vouchers,
    confirm_holds,
    lock_stock,
    reserve_lines,
    without_holds,
)
from commerce.actions.goods.obligations import evaluate_obligations, mark_stale
from commerce.actions.money.debts import flag_debts
from commerce.facts import keys
from commerce.facts.orders import FULFILLABLE
from commerce.models import Hold, Order, OrderLine, Stock
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import locked, matching
from sweeps.toolkit.errors import Problem

FULFILL_PAID = "fulfillment.fulfill_paid_orders"
FULFILL_STUCK = "fulfillment.fulfill_stuck_orders"


def start_fulfillment(orders: QuerySet[Order], context: Context) -> None:
    """Ask the runner to send the fulfillable orders now. Those already sent are not sent anew."""
    cleared = locked(orders, *FULFILLABLE.values())
    ready = matching(cleared, fulfill_at=None, fulfillment_sent_at=None)
    ready.update(fulfill_at=context.now)
    coordination.prompt(FULFILL_PAID, ready, context)
    if (sent := matching(cleared, fulfillment_sent_at__isnull=False)).exists():
        # Retry any order that was parked because its reply was lost and a refund then blocked it.
        for name in (FULFILL_PAID, FULFILL_STUCK):
            coordination.try_once_more(name, sent, context)


def prepare_delivery(order: Order, context: Context) -> str:
    """Return the idempotency key, after a rolled-back trial that raises if it cannot be served."""
    row = locked(order.row)
    with transaction.atomic():
        fulfill_order(row, context)
        transaction.set_rollback(True)
    evaluate_obligations(_lines(row), context)
    key = order.fulfillment_key or keys.derive(order, "deliver", order.unsent_tries)
    row.update(fulfillment_key=key, fulfillment_sent_at=order.fulfillment_sent_at or context.now)
    return key


def mark_unsent(order: QuerySet[Order]) -> None:
    """The service turned the call away, so nothing was sent and the key can be used again."""
    order.update(fulfillment_sent_at=None)


def fulfill_order(order: QuerySet[Order], context: Context) -> None:
    order = locked(order)
    if line := without_holds(_lines(order)).select_related("stock").first():
        raise Problem(f"The line for {line.quantity} of {line.stock.sku!r} has no live hold.")
    record_delivery(order, context)


def record_delivery(
    order: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """Issue a delivered order's grants and mark it fulfilled. If it is void, open an exception."""
    order = locked(order)
    if (void := matching(order, status=Order.Status.VOID)).exists():
        flags.flag_void_deliveries(void, context, certain=True)
        order.update(fulfillment_sent_at=None)
        return
    access.grant_access(order.get(), context)
    mark_fulfilled(order, context, codes)


def mark_fulfilled(
    orders: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """Mark delivered orders as fulfilled, and deduct their stock.

    `codes` maps a line's id to the voucher codes that the shop handed out by itself.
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
    reserve_lines(_lines(orders), "order fulfilled", context)
    holds = Hold.objects.active().filter(line__order__in=orders)
    for line_id, chosen in (codes or {}).items():
        for hold in holds.filter(line=line_id):
            choose_vouchers(hold, chosen)
    confirm_holds(holds, "order fulfilled", context)
    events.record(orders, "order.fulfilled", context)
    flags.unflag_orders(orders, "The order was fulfilled.", context)
    flag_debts(orders, context)


def fail_fulfillment(
    order: QuerySet[Order], error: str, context: Context, *, refused: bool
) -> None:
    """Flag the order. Only a refusal discards the key: after other errors it may have shipped."""
    order = locked(order)
    if refused:
        discard_delivery_key(order)
    in_doubt = order.filter(fulfillment_sent_at__isnull=False).exists()
    why = f"{error} The order may have been delivered." if in_doubt else error
    payload = {"source": "fulfillment-sweeper", "error": error}
    flags.flag_orders(order, why, context, kind=flags.FULFILLMENT_FAILED, payload=payload)


def is_being_sent(order: QuerySet[Order]) -> bool:
    return any(
        coordination.calls(name, order).unfinished().exists()
        for name in (FULFILL_PAID, FULFILL_STUCK)
    )


def discard_delivery_key(order: QuerySet[Order]) -> None:
    locked(order).update(
        fulfillment_key="", fulfillment_sent_at=None, unsent_tries=F("unsent_tries") + 1
    )


def resume_order(order: QuerySet[Order], context: Context) -> None:
    """Clear an order to be fulfilled, with new holds and leases for any released or refused."""
    order = locked(order, status__in=Order.UNFINISHED)
    flagged = order.filter(status=Order.Status.NEEDS_ATTENTION)
    is_resumed = flagged.filter(unconfirmed=True).update(
        status=Order.Status.INITIATED, unconfirmed=False
    )
    if is_resumed or flagged.update(status=Order.Status.PENDING):
        events.record(order, "order.resumed", context)
        # Flagging cleared `fulfill_at`. Set it again, even if the order was already sent.
        order.update(fulfill_at=context.now)
    order.update(released_at=None, cleared_at=context.now)
    leases = Hold.objects.active().filter(line__order__in=order)
    reserve_lines(_lines(order), "order resumed", context)
    for refused in leases.filter(lease=Hold.Lease.REFUSED):
        key = refused.lease_key and keys.after(refused.lease_key)
        leases.filter(pk=refused.pk).update(lease=Hold.Lease.PENDING, lease_key=key)
    mark_stale(order, context)
    flag_debts(order, context)
    pending = leases.filter(lease=Hold.Lease.PENDING)
    coordination.prompt("checkout.confirm_placed_leases", pending, context)

    if not matching(order, *FULFILLABLE.values()).exists():
        order.filter(fulfillment_sent_at=None).update(fulfill_at=None)
        flags.unflag_orders(order, "The order is on its way again.", context)
    elif order.filter(fulfill_at=None, fulfillment_sent_at__isnull=False).exists():
        coordination.prompt(FULFILL_STUCK, order, context)
    else:
        order.update(fulfill_at=context.now)
        coordination.prompt(FULFILL_PAID, order, context)


def _lines(orders: QuerySet[Order]) -> QuerySet[OrderLine]:
    return OrderLine.objects.filter(order__in=orders, quantity__gt=0)
