"""Refunds and credits. A payment has one in progress at a time, and none beyond what is left."""

from typing import Any
from uuid import uuid4

from django.db.models import QuerySet, Sum

from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.obligations import mark_stale
from commerce.actions.payments import report_payments
from commerce.models import Adjustment, Order, Payment
from sweeps import Context, coordination, events, exceptions, money
from sweeps.models import Severity
from sweeps.models.owned import save_new
from sweeps.problems import Problem
from sweeps.sql import locked, locked_parents

REFUND_FAILED = "refund_failed"


class InProgress(Problem):
    code = "refund_in_progress"


def start_adjustment(adjustment: Adjustment, context: Context) -> None:
    """Save a new adjustment. If it has a `send_at`, Accounting gets it now."""
    order = locked(adjustment.order_row)
    payment = Payment.objects.select_related("order").get(pk=adjustment.payment_id)
    if Adjustment.objects.filter(workspace=payment.workspace_id, ref=adjustment.ref).exists():
        raise Problem(f"This {adjustment.kind} ({adjustment.ref}) has been made already.")
    if payment.adjustments.filter(status=Adjustment.Status.IN_PROGRESS).exists():
        raise InProgress(
            f"A refund of payment {payment.ref!r} is in progress. Let it finish first."
        )
    if adjustment.sent_at is None:
        # Once it has been sent, the payment's own total may include it already.
        require_refundable(payment, adjustment.amount)
        adjustment.refunded_before = payment.refunded
    elif adjustment.refunded_before + adjustment.amount > payment.amount:
        raise Problem(f"It would refund more than payment {payment.ref!r} was for.")
    save_new(adjustment)
    mark_stale(order, context)
    this = Adjustment.objects.filter(pk=adjustment.pk)
    events.record(this, f"{adjustment.kind}.started", context, _sum(adjustment))
    if adjustment.send_at:
        coordination.prompt("reconciler.resume_stale_adjustments", this, context)


def record_refund(made: Adjustment, context: Context) -> None:
    """The shop has returned this money by itself.

    The provider may have said so first. So whatever the payment counts as refunded, and no
    adjustment accounts for, is taken to be this one.
    """
    locked(made.order_row)
    payment = Payment.objects.select_related("order").get(pk=made.payment_id)
    if payment.status != Payment.Status.SUCCEEDED:  # Its own report has yet to come.
        payment.status = Payment.Status.SUCCEEDED
        report_payments(made.order_row, [payment], context)
    made.refunded_before = payment.refunded = max(
        _returned(payment), payment.refunded - made.amount
    )
    require_refundable(payment, made.amount)
    made.sent_at = context.now
    start_adjustment(made, context)
    complete_adjustments(Adjustment.objects.filter(pk=made.pk), context, by_the_shop=True)


def require_refundable(payment: Payment, amount: int) -> None:
    if payment.status != Payment.Status.SUCCEEDED:
        raise Problem(f"Payment {payment.ref!r} is {payment.status}, so it cannot be refunded.")
    if amount > (left := payment.amount - payment.refunded):
        left_over = money.display(left, payment.order.currency)
        raise Problem(f"Only {left_over} of payment {payment.ref!r} is left to refund.")


def prepare_adjustment(adjustment: QuerySet[Adjustment], context: Context) -> str:
    """Return the key to send it under."""
    adjustment.filter(key="").update(key=str(uuid4()))
    adjustment.filter(sent_at=None).update(sent_at=context.now)
    return adjustment.get().key


def complete_adjustments(
    adjustments: QuerySet[Adjustment], context: Context, *, by_the_shop: bool = False
) -> None:
    """One that was thought to have failed may still turn out to have succeeded.

    The payment's `refunded` may include it already, though only a shop counts credits there.
    """
    locked_parents(Order, adjustments, "order")
    for each in locked(adjustments.exclude(status=Adjustment.Status.SUCCEEDED)):
        _end(each, Adjustment.Status.SUCCEEDED, context)
        payment = Payment.objects.get(pk=each.payment_id)
        on_top = each.kind == Adjustment.Kind.CREDIT and not by_the_shop
        before = payment.refunded if on_top else each.refunded_before
        payment.refunded = min(max(before + each.amount, _returned(payment)), payment.amount)
        report_payments(each.order_row, [payment], context)
        exceptions.close_for(each.order_row, REFUND_FAILED, "A later refund succeeded.", context)
        start_fulfillment(each.order_row, context)


def fail_adjustments(adjustments: QuerySet[Adjustment], why: str, context: Context) -> None:
    locked_parents(Order, adjustments, "order")
    for each in locked(adjustments, status=Adjustment.Status.IN_PROGRESS):
        _end(each, Adjustment.Status.FAILED, context)
        flag_failure(each, why, context)
        start_fulfillment(each.order_row, context)


def flag_failure(adjustment: Adjustment, why: str, context: Context) -> None:
    exceptions.open_for(
        adjustment.order_row,
        REFUND_FAILED,
        f"A {adjustment.kind} failed, so the buyer has not had the money: {why}",
        context,
        severity=Severity.ERROR,
        payload=_sum(adjustment),
        stake=adjustment.amount,
    )


def _returned(payment: Payment) -> int:
    succeeded = payment.adjustments.filter(status=Adjustment.Status.SUCCEEDED)
    return int(succeeded.aggregate(sum=Sum("amount", default=0))["sum"])


def _end(adjustment: Adjustment, status: str, context: Context) -> None:
    this = Adjustment.objects.filter(pk=adjustment.pk)
    this.update(status=status, send_at=None)
    mark_stale(adjustment.order_row, context)
    events.record(this, f"{adjustment.kind}.{status}", context, _sum(adjustment))


def _sum(adjustment: Adjustment) -> dict[str, Any]:
    return {"amount": adjustment.amount, "currency": adjustment.order.currency}
