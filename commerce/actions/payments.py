"""Record every report of a payment, whether from the API, a person, an import or the provider.

A reported payment is always recorded, however late. Stock is never oversold to honor it.
"""

from collections.abc import Iterable
from copy import copy
from datetime import datetime
from operator import attrgetter

from django.db.models import Q, QuerySet
from django.db.models.functions import JSONObject

from commerce.actions import books
from commerce.actions.flags import flag_unpaid
from commerce.actions.money import duplicates, refund_totals
from commerce.actions.money.billing import update_installment
from commerce.actions.money.lookups import request_lookup
from commerce.facts import disputes, statuses
from commerce.facts import orders as facts
from commerce.facts.history import LONG_AGO
from commerce.facts.reports import Age, PaymentReport
from commerce.models import Adjustment, Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Severity, save_new

PAYMENT_DISPUTED = "payment_disputed"

_DISPUTE_MESSAGES = {
    Payment.Dispute.INQUIRY: "The buyer's bank asks about this payment. Answer at the provider.",
    Payment.Dispute.OPEN: "The buyer disputes this payment. Answer the dispute at the provider.",
    Payment.Dispute.LOST: "The dispute of this payment is lost, and the bank keeps the money.",
}
# A report that changes none of these fields writes no event.
_tracked_fields = attrgetter(
    "status", "amount", "refunded", "returned_at", "doubt", "dispute", "dispute_ref", "charged_back"
)


def report_payments(order: Order, reports: Iterable[PaymentReport], context: Context) -> bool:
    """Record the reports, then update the order once for all. Return False if nothing changed."""
    row = locked(order.row)
    before = books.snapshot(row)
    changes = [change for each in reports if (change := _record(order, each, context))]
    if changes:
        books.apply_consequences(row, before, context)
    for known, payment in changes:
        if payment.returned_at and not known.returned_at:
            _record_return(row, payment, context)
    return bool(changes)


def find_stored(order: Order, ref: str, provider_ref: str) -> Payment | None:
    """Find the payment by `ref`, or by `provider_ref` if the shop uses another ref for it."""
    named = Payment.objects.filter(workspace=order.workspace_id, ref=ref).first()
    if named and named.order_id != order.pk:
        raise Problem(f"Payment {named.ref!r} belongs to order {named.order.ref!r}.")
    if named and named.status != Payment.Status.DUPLICATE:
        return named
    same = duplicates.counted_as(order.workspace_id, provider_ref).filter(order=order)
    return same.first() or named


def mark_cancelling(payment: Payment) -> None:
    """From now on the authorization does not count as received, so it cannot revive its order."""
    payment.row.update(cancelling=True)


def record_change(payment: Payment, context: Context) -> None:
    payload = {
        "payment": payment.ref,
        "status": payment.status,
        "amount": payment.amount,
        "refunded": payment.refunded,
        "currency": payment.order.currency,
    }
    extra = {name: value for name in ("dispute", "doubt") if (value := getattr(payment, name))}
    events.record(payment.order_row, "payment.reported", context, payload | extra)


def flag_return(payment: Payment, context: Context) -> None:
    is_a_loss = Q() if payment.refunded else ~facts.COVERED & ~Q(status=Order.Status.VOID)
    message = f"The bank has returned payment {payment.ref!r}, which had succeeded."
    flag_unpaid(locked(payment.order_row.filter(is_a_loss)), message, context)


def flag_disputes(payments: QuerySet[Payment], context: Context) -> None:
    disputed = payments.filter(dispute__in=Payment.DISPUTED)
    for state in set(disputed.values_list("dispute", flat=True)):
        exceptions.open_for(
            payments.filter(dispute=state),
            PAYMENT_DISPUTED,
            _DISPUTE_MESSAGES[Payment.Dispute(state)],
            context,
            severity=Severity.ERROR,
            payload=JSONObject(dispute="dispute"),
        )


def _record(
    order: Order, report: PaymentReport, context: Context
) -> tuple[Payment, Payment] | None:
    """Apply one report. Return the payment before and after, or None if nothing changed."""
    payment = find_stored(order, report.ref, report.provider_ref) or _new(
        order, report, context.now
    )
    payment.order = order
    if payment.status == Payment.Status.DUPLICATE and not duplicates.reclaim(payment, report):
        return None
    before, is_new = copy(payment), payment.pk is None
    payment.check_at = None  # Cleared for a moment, to see whether `_apply` requests a lookup.
    _apply(payment, report, context.now)
    wants_lookup, payment.check_at = payment.check_at, before.check_at
    original = _identify(payment, report)
    # Never postpone the routine lookup here: unlike this report, it also covers the refunds.
    due = statuses.next_lookup(payment, context.now)
    payment.recheck_at = due and min(due, payment.recheck_at or due)
    if is_new:
        save_new(payment)
    else:
        payment.save()
    if original and original.order_id == order.pk:
        request_lookup(original.row, context)
    if wants_lookup:
        request_lookup(payment.row, context)
    elif _is_fresh_total(before, payment, report):
        refund_totals.compare_totals(payment, context)
    got_provider_ref = before.provider_ref != payment.provider_ref and not report.read_at
    if not (is_new or got_provider_ref) and _tracked_fields(before) == _tracked_fields(payment):
        return None
    record_change(payment, context)
    if is_new or before.status != payment.status:
        update_installment(payment, context, report.reason)
    _record_dispute(before, payment, context)
    return before, payment


def _new(order: Order, report: PaymentReport, now: datetime) -> Payment:
    # On an order that was not looked up for a long time, a newly found payment may be old.
    followed_at = order.balance_at or order.created_at
    found_at = followed_at if report.read_at and now - followed_at > LONG_AGO else report.read_at
    return Payment(
        workspace_id=order.workspace_id,
        order=order,
        ref=report.ref,
        status=report.status,
        amount=report.amount,
        at=report.at or found_at or now,
        undated=report.at is None,
    )


def _apply(payment: Payment, report: PaymentReport, now: datetime) -> None:
    known_at = payment.at if payment.pk else None
    if payment.pk:
        statuses.apply_status(payment, report, now)
        refund_totals.apply_total(payment, report, now)
    else:
        payment.refunded = report.refunded or 0
        payment.provider_refunded = report.refunded if report.read_at else None
        payment.total_at = None if report.refunded is None else report.at
    disputes.apply_dispute(payment, report, known_at, now)
    if report.refunding and not _has_own_refund_in_flight(payment):
        payment.doubt = Payment.BEING_REFUNDED
    if report.read_at:
        payment.capture_before = report.capture_before or payment.capture_before
        payment.read_at = max(report.read_at, payment.read_at or report.read_at)
    payment.capture_before = payment.capture_before or report.capture_before


def _has_own_refund_in_flight(payment: Payment) -> bool:
    sent = Adjustment.objects.filter(payment=payment.pk or 0, sent_at__isnull=False)
    return sent.filter(status=Adjustment.Status.IN_PROGRESS).exists()


def _identify(payment: Payment, report: PaymentReport) -> Payment | None:
    """Store the payment's provider id. If another payment has that id, return that payment."""
    name = report.provider_ref
    if name in ("", payment.provider_ref, payment.provider_id):
        return None
    if payment.provider_ref and not report.read_at:
        return None
    duplicates.take_over(payment, name, payment.status)
    setattr(payment, "provider_id" if payment.provider_ref else "provider_ref", name)
    if original := duplicates.counted_as(payment.workspace_id, name).exclude(pk=payment.pk).first():
        duplicates.mark_duplicate(payment, original)
    return original


def _is_fresh_total(before: Payment, payment: Payment, report: PaymentReport) -> bool:
    """Whether the provider just gave a refund total, and refunds changed since the last lookup."""
    has_refunds = payment.refunded or payment.refunds_at
    if not report.read_at or report.refunded is None or not has_refunds:
        return False
    changed_at = payment.refunds_at
    has_changed = not before.read_at or (changed_at is not None and changed_at >= before.read_at)
    # A total that was reported late is dated before the last lookup, but it sets `check_at`.
    return (has_changed or bool(before.check_at)) and report.age(changed_at) is Age.NEWER


def _record_return(order: QuerySet[Order], payment: Payment, context: Context) -> None:
    order.update(waived=0)
    lost = {"payment": payment.ref, "amount": payment.amount, "currency": payment.order.currency}
    events.record(order, "payment.returned", context, lost)
    flag_return(payment, context)


def _record_dispute(before: Payment, payment: Payment, context: Context) -> None:
    """Open a new exception each time that the dispute worsens, so that people are alerted again."""
    if disputes.has_worsened(before, payment):
        payment.order_row.update(waived=0)
        payload = {"payment": payment.ref, "dispute": payment.dispute}
        events.record(payment.order_row, "payment.disputed", context, payload)
        exceptions.close_for(payment.row, PAYMENT_DISPUTED, "The dispute has moved on.", context)
        flag_disputes(payment.row, context)
    elif before.disputed and not payment.disputed:
        exceptions.close_for(payment.row, PAYMENT_DISPUTED, "The dispute was won.", context)
