"""Start, record, fail and resume an order's fulfillment.

Stock is deducted only once the fulfillment service, if there is one, has accepted the order.
Repeating is safe: a line whose hold is confirmed is not served again.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from django.db import transaction
from django.db.models import F, Q, QuerySet

from commerce.actions import flags
from commerce.actions.goods import access
from commerce.actions.goods.holds import choose_vouchers, confirm_holds, reserve_lines
from commerce.actions.goods.lines import active_holds, line_ids, lock_stock_of, unheld
from commerce.actions.goods.obligations import evaluate_obligations, mark_stale
from commerce.actions.money.debts import flag_debts
from commerce.facts import keys
from commerce.facts.orders import FULFILLABLE
from commerce.models import Hold, Order, OrderLine
from commerce.services import SUPPLIER
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, routing
from sweeps.toolkit.db import (
    assign,
    changed,
    id_list,
    load_all,
    locked,
    matching,
    pks_of,
    update_all,
)
from sweeps.toolkit.errors import Problem

FULFILL_PAID = "fulfillment.fulfill_paid_orders"
FULFILL_STUCK = "fulfillment.fulfill_stuck_orders"

_NOT_STARTED = Q(fulfill_at=None, fulfillment_sent_at=None)


def start_fulfillment(orders: QuerySet[Order], context: Context) -> None:
    """Ask the runner to send the fulfillable orders now. Those already sent are not sent anew."""
    cleared = locked(orders, *FULFILLABLE.values())
    if not pks_of(cleared):
        return
    ready = changed(cleared, _NOT_STARTED, fulfill_at=context.now)
    coordination.prompt(FULFILL_PAID, ready, context)
    others = id_list(Order, set(pks_of(cleared)) - set(pks_of(ready)))
    if pks_of(sent := matching(others, fulfillment_sent_at__isnull=False)):
        # Retry any order that was parked because its reply was lost and a refund then blocked it.
        for name in (FULFILL_PAID, FULFILL_STUCK):
            coordination.try_once_more(name, sent, context)


def prepare_deliveries(orders: Sequence[Order], context: Context) -> list[Order]:
    """Mark locked orders as sent, and return copies that have their idempotency keys.

    First the whole batch is fulfilled as a trial, and rolled back. That raises if the delivery of
    one could not be recorded now. Other batches that are under way are not taken into account.
    """
    rows = id_list(Order, (order.pk for order in orders))
    with transaction.atomic():
        fulfill_orders(rows, replace(context))  # A copy, which keeps its own list of events.
        transaction.set_rollback(True)
    evaluate_obligations(line_ids(rows), context)
    sent = [copy(order) for order in orders]
    load_all(sent, "workspace")
    connection_id = context.connection.pk if context.connection else None
    for order in sent:
        is_moved = order.fulfillment_connection_id != connection_id
        if is_moved and order.fulfillment_key and not order.fulfillment_sent_at:
            # The old account turned the key away. The new one gets a key of its own.
            order.fulfillment_key, order.unsent_tries = "", order.unsent_tries + 1
        key = order.fulfillment_key or keys.derive(order, "deliver", order.unsent_tries)
        order.fulfillment_key, order.fulfillment_connection_id = key, connection_id
        order.fulfillment_sent_at = order.fulfillment_sent_at or context.now
    sending = ["fulfillment_key", "fulfillment_sent_at", "fulfillment_connection", "unsent_tries"]
    update_all(sent, sending)
    return sent


def mark_unsent(order: QuerySet[Order]) -> None:
    """The service turned the call away, so nothing was sent and the key can be used again."""
    order.update(fulfillment_sent_at=None)


def fulfill_orders(orders: QuerySet[Order], context: Context) -> None:
    """Fulfill locked orders out of the stock that they hold."""
    if line := next(iter(unheld(orders)), None):
        raise Problem(f"The line for {line.quantity} of {line.stock.sku!r} has no live hold.")
    record_delivery(orders, context)


def accept_deliveries(orders: Sequence[Order], context: Context) -> None:
    """The service has delivered these locked orders. One that ended meanwhile gets an event too."""
    record_delivery(id_list(Order, (order.pk for order in orders)), context)
    ended = id_list(Order, (order.pk for order in orders if order.status not in Order.UNFINISHED))
    events.record(ended, "order.delivered_late", context)


def record_delivery(
    orders: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """Issue delivered orders' grants and mark them fulfilled. A void one gets an exception."""
    orders = locked(orders)
    void = matching(orders, status=Order.Status.VOID)
    if standing := set(pks_of(orders)) - set(pks_of(void)):
        delivered = id_list(Order, standing)
        access.grant_access(delivered, context)
        mark_fulfilled(delivered, context, codes)
    flags.flag_void_deliveries(void, context, certain=True)
    assign(void, fulfillment_sent_at=None)


def mark_fulfilled(
    orders: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """Mark delivered orders as fulfilled, and deduct their stock.

    `codes` maps a line's id to the voucher codes that the shop handed out by itself.
    """
    orders = locked(orders, status__in=Order.UNFINISHED)
    assign(
        orders,
        status=Order.Status.FULFILLED,
        fulfilled_at=context.now,
        fulfill_at=None,
        fulfillment_sent_at=None,
        released_at=None,
    )
    lines = line_ids(orders)
    assign(lines, obligation=OrderLine.Obligation.FULFILLED, stale_at=None)
    lock_stock_of(orders)
    if unheld(orders):
        reserve_lines(lines, "order fulfilled", context)
    holds = active_holds(lines)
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
    reserve_lines(line_ids(order), "order resumed", context)
    for refused in leases.filter(lease=Hold.Lease.REFUSED):
        key = refused.lease_key and keys.after(refused.lease_key)
        leases.filter(pk=refused.pk).update(
            lease=Hold.Lease.PENDING,
            lease_key=key,
            lease_connection=routing.current(SUPPLIER, refused.workspace_id),
        )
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
