"""The exceptions that actions open on an order, and that close when their cause has gone."""

from typing import Any

from django.db.models import OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast, JSONObject
from django.db.models.lookups import GreaterThan

from commerce.actions.obligations import mark_stale
from commerce.facts.orders import REFUNDABLE
from commerce.models import Order
from sweeps import Context, events, exceptions
from sweeps.models import Severity, SweepException
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.sql import locked, probed

REFUND_DUE = "refund_due"
DELIVERED_AFTER_VOID = "delivered_after_void"

# An order that needs attention has an open exception of one of these kinds.
NEEDS_ATTENTION = "needs_attention"
FULFILLMENT_FAILED = "fulfillment_failed"
LEASE_REFUSED = "lease_refused"
ATTENTION = (NEEDS_ATTENTION, FULFILLMENT_FAILED, LEASE_REFUSED)

_OWING = Q(GreaterThan(REFUNDABLE, 0))
_VOID = Q(status=Order.Status.VOID)
_WHY_OWED = {
    "a payment succeeded, and the order is void": _VOID,
    "a payment succeeded after the order's stock was released": ~_VOID & ~Q(released_at=None),
    "the order is overpaid": ~_VOID & Q(released_at=None),
}


def flag_orders(
    orders: QuerySet[Order],
    why: str,
    context: Context,
    *,
    kind: str = NEEDS_ATTENTION,
    payload: dict[str, Any] | None = None,
) -> None:
    """Hand orders to a person. No sweep voids or fulfills them until that person acts."""
    orders = locked(orders, status__in=Order.UNFINISHED)
    orders.update(status=Order.Status.NEEDS_ATTENTION, fulfill_at=None)
    mark_stale(orders, context)
    events.record(orders, "order.flagged", context, {"why": why})
    exceptions.open_for(orders, kind, why, context, severity=Severity.ERROR, payload=payload)


def unflag_orders(orders: QuerySet[Order], resolution: str, context: Context) -> None:
    for kind in ATTENTION:
        exceptions.close_for(orders, kind, resolution, context)


def flag_refunds(orders: QuerySet[Order], context: Context) -> None:
    """Keep `refund_due` open for just those orders that hold money they have no claim to."""
    exceptions.close_for(orders, REFUND_DUE, "Nothing is owed.", context, when=~_OWING)
    if not (owing := locked(orders, _OWING)).exists():
        return
    for why, theirs in _WHY_OWED.items():
        exceptions.open_for(
            owing.filter(theirs),
            REFUND_DUE,
            f"The buyer is owed a refund: {why}.",
            context,
            severity=Severity.ERROR,
            payload=JSONObject(amount=REFUNDABLE, currency="currency"),
            stake=REFUNDABLE,
        )


def exceptions_about_it() -> SweepExceptionQuerySet:
    """For a subquery over orders."""
    return SweepException.objects.filter(
        record_type=Order._meta.label_lower, record_id=Cast(OuterRef("pk"), TextField())
    )


def ever_delivered_void(**which: Any) -> Q:
    return probed(exceptions_about_it().filter(kind=DELIVERED_AFTER_VOID, **which))


def flag_void_deliveries(orders: QuerySet[Order], context: Context, *, certain: bool) -> None:
    message = (
        "The order is void, but it was delivered. Recover it or bill it, and check the stock."
        if certain
        else "The order was voided while its delivery was unknown, so its stock was taken off the "
        "shelf. If nothing went out, set the count again."
    )
    exceptions.open_for(
        orders,
        DELIVERED_AFTER_VOID,
        message,
        context,
        severity=Severity.ERROR,
        payload={"certain": certain},
    )
