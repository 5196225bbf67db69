from collections.abc import Mapping, Sequence
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import JSONObject

from commerce.actions.holds import (
    choose_vouchers,
    confirm_holds,
    lock_stock,
    release_holds,
    reserve_holds,
)
from commerce.balances import REFUNDABLE
from commerce.models import Hold, Order, OrderLine, Stock
from sweeps import Context, events, exceptions
from sweeps.models import Severity
from sweeps.sql import insert_from, locked

REFUND_DUE = "refund_due"
NEEDS_ATTENTION = "needs_attention"


def confirm_orders(orders: QuerySet[Order], context: Context) -> None:
    """The shop confirmed these orders, or money came in."""
    orders = locked(orders.filter(status=Order.Status.INITIATED))
    orders.update(status=Order.Status.PENDING)
    events.record(orders, "order.confirmed", context)


def extend_orders(orders: QuerySet[Order], until: datetime, context: Context) -> None:
    orders = locked(orders.filter(status__in=Order.UNFINISHED, pay_by__lt=until))
    orders.update(pay_by=until)
    events.record(orders, "order.extended", context, {"until": until.isoformat()})


def void_orders(orders: QuerySet[Order], reason: str, context: Context) -> None:
    """A void for any other reason also replaces a lapse, so that no late payment undoes it."""
    lapsed = Q() if reason == Order.LAPSED else Q(void_reason=Order.LAPSED)
    orders = locked(orders.filter(Q(status__in=Order.UNFINISHED) | lapsed))
    orders.update(
        status=Order.Status.VOID, voided_at=context.now, voided_by=context.actor, void_reason=reason
    )
    _lines(orders).update(obligation=OrderLine.Obligation.CANCELLED)
    events.record(orders.order_by("pay_by", "pk"), "order.voided", context, {"why": reason})
    release_holds(Hold.objects.filter(line__order__in=orders), "order voided", context)
    if reason == Order.LAPSED:
        message = "The order was voided, because it was not paid by its deadline."
        exceptions.open_for(orders, Order.LAPSED, message, context, severity=Severity.INFO)
    exceptions.close_for(orders, NEEDS_ATTENTION, "The order was voided.", context)
    flag_refunds(orders, context)


def revive_orders(orders: QuerySet[Order], context: Context) -> None:
    """Undo a void, with new holds. Raises `OutOfStock` if the stock has gone since."""
    orders = locked(orders.filter(status=Order.Status.VOID))
    orders.update(status=Order.Status.PENDING, voided_at=None, voided_by="", void_reason="")
    _lines(orders).update(obligation=OrderLine.Obligation.BLOCKED)
    _hold_again(orders, "order revived", context)
    events.record(orders, "order.revived", context)
    exceptions.close_for(orders, Order.LAPSED, "A late payment revived the order.", context)


def mark_fulfilled(
    orders: QuerySet[Order], context: Context, codes: Mapping[int, Sequence[str]] | None = None
) -> None:
    """The shop delivered these orders by itself, so their stock leaves the shelf.

    `codes` are the vouchers that it handed out, by the id of their line.
    """
    orders = locked(orders.filter(status__in=Order.UNFINISHED))
    orders.update(status=Order.Status.FULFILLED)
    _lines(orders).update(obligation=OrderLine.Obligation.FULFILLED)
    _hold_again(orders, "order fulfilled", context)
    holds = Hold.objects.active().filter(line__order__in=orders)
    lock_stock(Stock.objects.filter(pk__in=holds.values("stock")))
    for line_id, chosen in (codes or {}).items():
        for hold in holds.filter(line=line_id):
            choose_vouchers(hold, chosen)
    confirm_holds(holds, "order fulfilled", context)
    events.record(orders, "order.fulfilled", context)
    exceptions.close_for(orders, NEEDS_ATTENTION, "The order was fulfilled.", context)


def flag_orders(orders: QuerySet[Order], why: str, context: Context) -> None:
    """Hand orders to a person. An order that needs attention always has an open exception."""
    orders = locked(orders.filter(status__in=Order.UNFINISHED))
    orders.update(status=Order.Status.NEEDS_ATTENTION)
    events.record(orders, "order.flagged", context, {"why": why})
    exceptions.open_for(orders, NEEDS_ATTENTION, why, context, severity=Severity.ERROR)


def flag_refunds(orders: QuerySet[Order], context: Context) -> None:
    """Keep `refund_due` open for just those orders that hold money they have no claim to."""
    weighed = orders.alias(refundable=REFUNDABLE)
    exceptions.close_for(weighed.filter(refundable__lte=0), REFUND_DUE, "Nothing is owed.", context)
    exceptions.open_for(
        weighed.filter(refundable__gt=0),
        REFUND_DUE,
        "The buyer is owed a refund: the order is void or overpaid, and a payment succeeded.",
        context,
        severity=Severity.ERROR,
        payload=JSONObject(amount=REFUNDABLE, currency="currency"),
    )


def _lines(orders: QuerySet[Order]) -> QuerySet[OrderLine]:
    return OrderLine.objects.filter(order__in=orders)


def _hold_again(orders: QuerySet[Order], note: str, context: Context) -> None:
    """Reserve for each line whose holds were all released."""
    standing = Hold.objects.filter(line=OuterRef("pk")).exclude(status=Hold.Status.RELEASED)
    bare = locked(_lines(orders).filter(~Exists(standing)))
    insert_from(
        Hold,
        bare,
        workspace=F("workspace"),
        stock=F("stock"),
        quantity=F("quantity"),
        line=F("pk"),
        created_at=context.now,
    )
    reserve_holds(Hold.objects.filter(line__in=bare), note)
