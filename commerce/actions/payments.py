"""A reported payment is always recorded, however late. Nothing is oversold to honor it."""

from collections.abc import Iterable
from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from commerce.actions.holds import OutOfStock
from commerce.actions.orders import confirm_orders, flag_refunds, revive_orders
from commerce.balances import NET, RECEIVED, REQUIRED
from commerce.models import Order, Payment
from sweeps import Context, events
from sweeps.problems import Problem
from sweeps.sql import locked


def report_payments(order: QuerySet[Order], reports: Iterable[Payment], context: Context) -> None:
    """Record an order's new payments and move its known ones forward, then weigh them together."""
    order = locked(order)
    counted = order.values_list(RECEIVED, flat=True)
    before = counted.get()
    news = [reported for reported in reports if _record(order, reported, context)]
    if counted.get() > before:
        confirm_orders(order, context)
        _revive_if_paid(order, context)
    if news:
        flag_refunds(order, context)


def _record(order: QuerySet[Order], reported: Payment, context: Context) -> bool:
    """False if the report held no news."""
    known = Payment.objects.filter(workspace=reported.workspace_id, ref=reported.ref).first()
    if known is None:
        reported.save()
    elif not _advance(known, reported):
        return False
    payment = known or reported
    news = {"payment": payment.ref, "status": payment.status}
    amounts = {"amount": payment.amount, "refunded": payment.refunded}
    events.record(order, "payment.reported", context, news | amounts)
    return True


def _advance(known: Payment, reported: Payment) -> bool:
    if known.order_id != reported.order_id:
        raise Problem(f"Payment {known.ref!r} belongs to order {known.order.ref!r}.")
    changes: dict[str, object] = {}
    if known.can_become(reported.status, reported.at):
        if reported.amount < known.refunded:
            raise Problem(f"Payment {known.ref!r} cannot be for less than was refunded of it.")
        # A capture may be for less than was authorized.
        changes = {"status": reported.status, "amount": reported.amount, "at": reported.at}
    if known.refunded < reported.refunded <= (reported if changes else known).amount:
        changes["refunded"] = reported.refunded
    if reported.provider_ref and not known.provider_ref:
        changes["provider_ref"] = reported.provider_ref
    for name, value in changes.items():
        setattr(known, name, value)
    known.save(update_fields=changes)
    return bool(changes)


def _revive_if_paid(order: QuerySet[Order], context: Context) -> None:
    lapsed = order.filter(status=Order.Status.VOID, void_reason=Order.LAPSED)
    paid = lapsed.alias(net=NET).filter(net__gte=REQUIRED)
    if paid.exists():
        with suppress(OutOfStock), transaction.atomic():
            revive_orders(paid, context)
