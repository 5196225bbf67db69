"""Confirm, extend, void, release and revive orders, along with their holds and exceptions."""

from datetime import datetime

from django.db.models import Q, QuerySet

from commerce.actions.flags import flag_void_deliveries, unflag_orders
from commerce.actions.goods.holds import confirm_holds, release_holds, reserve_lines
from commerce.actions.goods.obligations import mark_stale
from commerce.actions.money.billing import stop_billing
from commerce.actions.money.debts import flag_debts
from commerce.facts.orders import NOTHING_AWAITED
from commerce.models import Hold, Order, OrderLine
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, exceptions
from sweeps.toolkit.db import assign, changed, locked, matching, pks_of
from sweeps.toolkit.models import Severity

VOIDING = "checkout.void_elapsed_orders"

_UNCONFIRMED = Q(status=Order.Status.INITIATED) | Q(
    status=Order.Status.NEEDS_ATTENTION, unconfirmed=True
)


def confirm_orders(orders: QuerySet[Order], context: Context) -> None:
    """The shop confirmed these orders, or money came in."""
    orders = locked(orders, _UNCONFIRMED)
    if not pks_of(orders):
        return
    changed(orders, Q(status=Order.Status.INITIATED), status=Order.Status.PENDING)
    assign(orders, unconfirmed=False)
    mark_stale(orders, context)
    events.record(orders, "order.confirmed", context)


def clear_orders(orders: QuerySet[Order], context: Context) -> None:
    """Record that someone just acted on these orders, so that their age needs no approval.

    An external order still needs it, since the other system may have shipped it.
    """
    locked(orders, status__in=Order.UNFINISHED, external=False).update(cleared_at=context.now)


def extend_orders(
    orders: QuerySet[Order], until: datetime, context: Context, *, or_set: bool = False
) -> None:
    """Move deadlines later. With `or_set`, an order that has no deadline also gets this one."""
    earlier = Q(pay_by__lt=until) | Q(pay_by=None) if or_set else Q(pay_by__lt=until)
    orders = locked(orders.filter(earlier, status__in=Order.UNFINISHED))
    orders.update(pay_by=until)
    events.record(orders, "order.extended", context, {"until": until.isoformat()})


def lapsed(now: datetime) -> QuerySet[Order]:
    """The orders that the sweep would void now, if no payment or bill had an unknown outcome."""
    return coordination.due_records(VOIDING, now, but_for=NOTHING_AWAITED)


def void_orders(orders: QuerySet[Order], reason: str, context: Context) -> None:
    """Any reason but `LAPSED` also voids lapsed orders again, so no late payment revives them."""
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
        # Stock that may have been delivered must not be sold again.
        note = "order voided, delivery unknown"
        confirm_holds(holds.filter(line__order__in=in_doubt), note, context)
        flag_void_deliveries(in_doubt, context, certain=False)
    release_holds(holds, "order voided", context)
    if reason == Order.LAPSED:
        message = "The order was voided, because it was not paid by its deadline."
        exceptions.open_for(orders, Order.LAPSED, message, context, severity=Severity.INFO)
    unflag_orders(orders, "The order was voided.", context)
    flag_debts(orders, context)


def release_orders(orders: QuerySet[Order], note: str, context: Context) -> None:
    """Release the stock of unfinished checkouts. One with no deadline gets one, so it lapses."""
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
        status=Order.Status.PENDING,
        unconfirmed=False,
        voided_at=None,
        voided_by="",
        void_reason="",
        released_at=None,
    )
    lines = OrderLine.objects.filter(order__in=orders)
    lines = lines.exclude(quantity=0)
    lines.update(obligation=OrderLine.Obligation.BLOCKED, stale_at=context.now)
    reserve_lines(lines, "order revived", context)
    events.record(orders, "order.revived", context)
    resolution = "A late payment revived the order."
    exceptions.close_for(orders, Order.LAPSED, resolution, context)
    unflag_orders(orders, resolution, context)
    flag_debts(orders, context)
