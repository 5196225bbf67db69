"""Open and close the exceptions that tell a person that an order needs them."""

from typing import Any

from django.db.models import BigIntegerField, Case, Model, OuterRef, Q, QuerySet, TextField, When
from django.db.models.functions import Cast, Greatest, JSONObject

from commerce.actions.goods.obligations import mark_stale
from commerce.facts.orders import NET
from commerce.models import Order
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import Sql, Statement, among, any_row, compiled, locked, pks_of, probed
from sweeps.toolkit.models import Severity, SweepException, SweepExceptionQuerySet

PAYMENT_LOST = "payment_lost"
DELIVERED_AFTER_VOID = "delivered_after_void"

# An order that needs attention has an open exception of one of these kinds.
NEEDS_ATTENTION = "needs_attention"
FULFILLMENT_FAILED = "fulfillment_failed"
LEASE_REFUSED = "lease_refused"
ATTENTION = (NEEDS_ATTENTION, FULFILLMENT_FAILED, LEASE_REFUSED)

_AMOUNT = BigIntegerField()


def flag_orders(
    orders: QuerySet[Order],
    why: str,
    context: Context,
    *,
    kind: str = NEEDS_ATTENTION,
    payload: dict[str, Any] | None = None,
) -> None:
    """Mark orders as needing attention. No sweep voids or fulfills them until a person acts."""
    orders = locked(orders, status__in=Order.UNFINISHED)
    orders.filter(status=Order.Status.INITIATED).update(unconfirmed=True)
    orders.update(status=Order.Status.NEEDS_ATTENTION, fulfill_at=None)
    mark_stale(orders, context)
    events.record(orders, "order.flagged", context, {"why": why})
    exceptions.open_for(orders, kind, why, context, severity=Severity.ERROR, payload=payload)


def unflag_orders(orders: QuerySet[Order], resolution: str, context: Context) -> None:
    if any_open(orders, *ATTENTION):
        for kind in ATTENTION:
            exceptions.close_for(orders, kind, resolution, context)


def any_open(orders: QuerySet[Order], *kinds: str) -> bool:
    """Whether an order has an open exception of these kinds. One test saves several `close_for`."""
    pks = pks_of(orders)
    return bool(pks) and _any_open(kinds, pks=pks)


@compiled
def _any_open(kinds: tuple[str, ...], *, pks: list[int]) -> Statement[bool]:
    still_open = probed(exceptions_about().open_by_record().filter(kind__in=kinds))
    return any_row(Order.objects.filter(among("pk", pks), still_open))


def flag_amount(
    orders: QuerySet[Order], kind: str, message: str, amount: Sql, context: Context
) -> None:
    """Open an exception for each order, or update the open one, with `amount` at stake."""
    payload = JSONObject(amount=amount, currency="currency")
    exceptions.open_for(
        orders, kind, message, context, severity=Severity.ERROR, payload=payload, stake=amount
    )


def flag_unpaid(orders: QuerySet[Order], message: str, context: Context) -> None:
    claim = Case(When(status=Order.Status.VOID, then=0), default="total", output_field=_AMOUNT)
    shortfall = Greatest(claim - NET, 0, output_field=_AMOUNT)
    flag_amount(orders, PAYMENT_LOST, message, shortfall, context)


def exceptions_about(model: type[Model] = Order) -> SweepExceptionQuerySet:
    """A subquery of the exceptions about the outer query's record, which is of this model."""
    return SweepException.objects.filter(
        record_type=model._meta.label_lower, record_id=Cast(OuterRef("pk"), TextField())
    )


def ever_delivered_void(**which: Any) -> Q:
    return probed(exceptions_about().filter(kind=DELIVERED_AFTER_VOID, **which))


def flag_void_deliveries(orders: QuerySet[Order], context: Context, *, certain: bool) -> None:
    message = (
        "The order is void, but it was delivered. Recover it or bill it, and check the stock."
        if certain
        else "The order was voided while its delivery was unknown, so its stock was taken off the "
        "shelf. If nothing went out, set the count again."
    )
    payload = {"certain": certain}
    exceptions.open_for(
        orders, DELIVERED_AFTER_VOID, message, context, severity=Severity.ERROR, payload=payload
    )
