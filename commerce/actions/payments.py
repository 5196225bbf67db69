"""A reported payment is always recorded, however late. Nothing is oversold to honor it."""

from collections.abc import Iterable
from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from commerce.actions.billing import BILLING_FAILED, flag_mirrors, follow_installment
from commerce.actions.flags import ever_delivered_void, flag_orders, flag_refunds
from commerce.actions.holds import OutOfStock
from commerce.actions.obligations import mark_stale
from commerce.actions.orders import confirm_orders, revive_orders
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from sweeps import Context, coordination, events, exceptions
from sweeps.models import Severity
from sweeps.models.owned import save_new
from sweeps.problems import Problem
from sweeps.sql import Statement, among, compiled, locked, locked_parents, matching, pks_of, select

PAYMENT_LOST = "payment_lost"
CHECK_FAILED = "payment_check_failed"


def report_payments(
    order: QuerySet[Order], reports: Iterable[Payment], context: Context, *, why: str = ""
) -> None:
    """Record an order's new payments and move its known ones forward, then weigh them together.

    `why` is the provider's reason for a failure.
    """
    order = locked(order)
    [before] = _received(pks=pks_of(order))
    if not [reported for reported in reports if _record(order, reported, why, context)]:
        return
    [after] = _received(pks=pks_of(order))
    if after > before:
        confirm_orders(order, context)
        _honor_late_payment(order, context)
        exceptions.close_for(order, PAYMENT_LOST, "It was paid.", context, when=facts.COVERED)
        exceptions.close_for(order, BILLING_FAILED, "It was paid.", context, when=facts.PAID)
    elif after < before:
        unpaid = order.filter(~facts.COVERED, status=Order.Status.FULFILLED)
        message = "The order was fulfilled, but its authorization was not captured in full."
        flag_unpaid(unpaid, message, context)
    mark_stale(order, context)
    flag_mirrors(order, context)
    flag_refunds(order, context)


def check_payments(payments: QuerySet[Payment], context: Context) -> None:
    """Have them looked up at the provider now, whatever their status."""
    locked_parents(Order, payments, "order")
    payments = locked(payments)
    payments.update(check_at=context.now)
    coordination.prompt("checkout.recover_uncertain_payments", payments, context)


def check_payable(voided: QuerySet[Order], context: Context) -> None:
    """Check what their buyers could still pay. At some providers, that includes a decline."""
    declined = Q(status=Payment.Status.FAILED) & ~Q(provider_ref="")
    payable = Payment.objects.filter(declined | Q(status__in=Payment.IN_FLIGHT), order__in=voided)
    check_payments(payable, context)


def end_check(payment: QuerySet[Payment], context: Context, *, error: str = "") -> None:
    payment.update(check_at=None)
    if error:
        exceptions.open_for(payment, CHECK_FAILED, f"It could not be checked: {error}", context)
    else:
        exceptions.close_for(payment, CHECK_FAILED, "Its outcome is known.", context)


def flag_unpaid(fulfilled: QuerySet[Order], message: str, context: Context) -> None:
    exceptions.open_for(fulfilled, PAYMENT_LOST, message, context, severity=Severity.ERROR)


def flag_disputes(payments: QuerySet[Payment], context: Context) -> None:
    message = "The buyer disputes this payment. Answer the dispute at the provider."
    disputed = payments.filter(disputed=True)
    exceptions.open_for(disputed, "payment_disputed", message, context, severity=Severity.ERROR)


@compiled
def _received(*, pks: list[int]) -> Statement[list[int]]:
    return select(Order.objects.filter(among("pk", pks)).values_list(facts.RECEIVED, flat=True))


def _record(order: QuerySet[Order], reported: Payment, why: str, context: Context) -> bool:
    """False if the report held no news."""
    known = _known_as(reported)
    was_disputed = known is not None and known.disputed
    if known is None:
        save_new(reported)
    elif not _advance(known, reported):
        return False
    payment = known or reported
    news = {"payment": payment.ref, "status": payment.status}
    amounts = {
        "amount": payment.amount,
        "refunded": payment.refunded,
        "currency": reported.order.currency,
    }
    events.record(order, "payment.reported", context, news | amounts)
    follow_installment(payment, context, why)
    if payment.disputed and not was_disputed:
        flag_disputes(Payment.objects.filter(pk=payment.pk), context)
    return True


def _known_as(reported: Payment) -> Payment | None:
    """The shop may report, under a ref of its own, a payment that we found or made ourselves."""
    payments = Payment.objects.filter(workspace=reported.workspace_id)
    if (same := payments.filter(ref=reported.ref).first()) or not reported.provider_ref:
        return same
    ours = Q(ref=reported.provider_ref) | Q(ref__in=reported.order.bills.values("key"))
    return payments.filter(ours, order=reported.order, provider_ref=reported.provider_ref).first()


def _advance(known: Payment, reported: Payment) -> bool:
    if known.order_id != reported.order_id:
        raise Problem(f"Payment {known.ref!r} belongs to order {known.order.ref!r}.")
    changes: dict[str, object] = {}
    is_amended = known.status == reported.status in Payment.UNSETTLED and reported.at > known.at
    if known.can_become(reported.status, reported.at) or (
        is_amended and known.amount != reported.amount
    ):
        if reported.amount < known.refunded:
            raise Problem(f"Payment {known.ref!r} cannot be for less than was refunded of it.")
        # A capture may be for less than was authorized.
        changes = {"status": reported.status, "amount": reported.amount, "at": reported.at}
    if known.refunded < reported.refunded <= (reported if changes else known).amount:
        changes["refunded"] = reported.refunded
    for name in ("provider_ref", "capture_before", "disputed"):
        if getattr(reported, name) and not getattr(known, name):
            changes[name] = getattr(reported, name)
    for name, value in changes.items():
        setattr(known, name, value)
    known.save(update_fields=changes)
    return bool(changes)


def _honor_late_payment(order: QuerySet[Order], context: Context) -> None:
    released = Q(released_at__isnull=False)
    deserving = matching(
        order,
        released | Q(status=Order.Status.VOID, void_reason=Order.LAPSED),
        facts.MEETS_TERMS | facts.ON_ACCOUNT,
        ~facts.REFUNDING,
    )
    if deserving.exists():
        with suppress(OutOfStock), transaction.atomic():
            revive_orders(deserving, context)
            why = "The order was paid late, and may have been delivered while it was void."
            flag_orders(order.filter(ever_delivered_void()), why, context)
    if (stuck := matching(order, released, facts.UNDER_WAY)).exists():
        why = "Money came in after the order's stock was released. It is too little, or too late."
        flag_orders(stuck, why, context)
