from datetime import datetime

from django.db.models import Q, QuerySet

from commerce.actions.billing import stop_billing
from commerce.actions.flags import flag_refunds, flag_void_deliveries, unflag_orders
from commerce.actions.holds import confirm_holds, hold_again, release_holds
from commerce.actions.obligations import mark_stale
from commerce.models import Hold, Order, OrderLine
from sweeps import Context, events, exceptions
from sweeps.models import Severity
from sweeps.sql import locked, matching


def confirm_orders(orders: QuerySet[Order], context: Context) -> None:
    """The shop confirmed these orders, or money came in."""
    orders = locked(orders, status=Order.Status.INITIATED)
    orders.update(status=Order.Status.PENDING)
    mark_stale(orders, context)
    events.record(orders, "order.confirmed", context)


def extend_orders(orders: QuerySet[Order], until: datetime, context: Context) -> None:
    orders = locked(orders.filter(status__in=Order.UNFINISHED, pay_by__lt=until))
    orders.update(pay_by=until)
    events.record(orders, "order.extended", context, {"until": until.isoformat()})


def void_orders(orders: QuerySet[Order], reason: str, context: Context) -> None:
    """A void for any other reason also replaces a lapse, so that no late payment undoes it."""
    lapsed = Q() if reason == Order.LAPSED else Q(void_reason=Order.LAPSED)
    orders = locked(orders, Q(status__in=Order.UNFINISHED) | lapsed)
    orders.update(
        status=Order.Status.VOID,
        voided_at=context.now,
        voided_by=context.actor,
        void_reason=reason,
        released_at=None,
        fulfill_at=None,
    )
    lines = OrderLine.objects.filter(order__in=orders)
    lines.update(obligation=OrderLine.Obligation.CANCELLED, stale_at=None)
    events.record(orders.order_by("pay_by", "pk"), "order.voided", context, {"why": reason})
    stop_billing(orders, context)
    holds = Hold.objects.filter(line__order__in=orders)
    if (in_doubt := matching(orders, fulfillment_sent_at__isnull=False)).exists():
        # What may have been delivered must not be sold again.
        note = "order voided, delivery unknown"
        confirm_holds(holds.filter(line__order__in=in_doubt), note, context)
        flag_void_deliveries(in_doubt, context, certain=False)
    release_holds(holds, "order voided", context)
    if reason == Order.LAPSED:
        message = "The order was voided, because it was not paid by its deadline."
        exceptions.open_for(orders, Order.LAPSED, message, context, severity=Severity.INFO)
    unflag_orders(orders, "The order was voided.", context)
    flag_refunds(orders, context)


def release_orders(orders: QuerySet[Order], note: str, context: Context) -> None:
    """Take back the stock of checkouts that were never finished, and leave them to lapse."""
    orders = locked(orders, status=Order.Status.INITIATED)
    orders.update(released_at=context.now)
    orders.filter(pay_by=None).update(pay_by=context.now)
    mark_stale(orders, context)
    events.record(orders.order_by("created_at", "pk"), "order.released", context)
    release_holds(Hold.objects.filter(line__order__in=orders), note, context)


def revive_orders(orders: QuerySet[Order], context: Context) -> None:
    """Undo a void or a release, with new holds. Raises `OutOfStock` if the stock has gone."""
    orders = locked(orders.exclude(status=Order.Status.FULFILLED))
    orders.update(
        status=Order.Status.PENDING, voided_at=None, voided_by="", void_reason="", released_at=None
    )
    lines = OrderLine.objects.filter(order__in=orders)
    lines.update(obligation=OrderLine.Obligation.BLOCKED, stale_at=context.now)
    hold_again(lines, "order revived", context)
    events.record(orders, "order.revived", context)
    resolution = "A late payment revived the order."
    exceptions.close_for(orders, Order.LAPSED, resolution, context)
    unflag_orders(orders, resolution, context)
