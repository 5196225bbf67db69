from datetime import datetime

from django.db.models import QuerySet

from commerce import actions, services
from commerce.facts import orders as facts
from commerce.models import Adjustment, Order, Payment
from sweeps import Context
from sweeps.problems import Problem
from sweeps.sql import locked, locked_parents


def retry_fulfillment(order: QuerySet[Order], context: Context) -> str:
    """Takes new holds and leases where the order has lost its own, and fulfills it once it is
    paid. The fulfillment service gets the same key again, unless it refused the last one.
    """
    actions.fulfillment.resume_order(order, context)
    if not order.filter(facts.PAYABLE).exists():
        return "The order has its stock, but it will not be fulfilled until it is paid in full."
    return "Asked the runner to fulfill the order."


def mark_delivered(order: QuerySet[Order], context: Context) -> None:
    """For an order that you delivered by hand. Its stock leaves the shelf and its vouchers and
    grants are issued, and the fulfillment service is not called. If it is not paid in full, an
    exception keeps that in sight.
    """
    if not locked(order).filter(status__in=Order.UNFINISHED).exists():
        raise Problem("The order has just been fulfilled or voided.")
    actions.deliveries.book_delivery(order, context)


def mark_undelivered(order: QuerySet[Order], context: Context) -> None:
    """For a delivery whose outcome was unknown, once you have checked that nothing went out.
    Retry then sends it under a new key, and a void puts its stock back on sale.
    """
    order = locked(order, status=Order.Status.NEEDS_ATTENTION)
    if actions.fulfillment.is_being_sent(order):
        raise Problem("Its call is still open. When that shows as an exception, resolve it first.")
    actions.fulfillment.forget_delivery(order)


def extend(order: QuerySet[Order], context: Context, *, until: datetime) -> None:
    """The order is not voided before then."""
    actions.orders.extend_orders(order, until, context)


def void(order: QuerySet[Order], context: Context) -> None:
    """Releases its stock, unless it may have been delivered. Accounting is asked to cancel its
    unfinished payments. No later payment revives it, and money that it holds is a refund due.
    """
    reason = context.reason if context.reason != Order.LAPSED else f"“{context.reason}”"
    actions.orders.void_orders(order, reason, context)
    if services.configured("accounting"):
        actions.payments.check_payable(order, context)


def refund(
    order: QuerySet[Order], context: Context, *, ref: str, payment: Payment, amount: int, how: str
) -> str:
    """Returns money from one payment. It does not void the order."""
    adjustment = Adjustment(
        workspace_id=payment.workspace_id,
        order_id=payment.order_id,
        payment=payment,
        ref=ref,
        kind=Adjustment.Kind.CREDIT if how == "credit" else Adjustment.Kind.REFUND,
        amount=amount,
        created_at=context.now,
        send_at=None if how == "made" else context.now,
    )
    actions.adjustments.start_adjustment(adjustment, context)
    if adjustment.send_at:
        return f"The {how} has been started. The runner sends it to Accounting."
    actions.adjustments.complete_adjustments(Adjustment.objects.filter(pk=adjustment.pk), context)
    return "The refund is recorded."


def bill_again(order: QuerySet[Order], context: Context) -> str:
    """Sends the refused invoice or installment now, under a new key."""
    _require_accounting()
    actions.billing.bill_again(order, context)
    return "The runner will send it to Accounting."


def check_payment(payment: QuerySet[Payment], context: Context) -> str:
    """Asks Accounting what became of it, and records the answer."""
    _require_accounting()
    actions.payments.check_payments(payment, context)
    return "The runner will ask Accounting about it."


def record_payment(
    payment: QuerySet[Payment], context: Context, *, status: str, amount: int
) -> None:
    """For an outcome that you have seen at the provider. Nothing is sent there. Succeeded is
    final, and so is its amount.
    """
    order = locked_parents(Order, payment, "order")
    report = payment.get()
    if not report.can_become(status, context.now):
        raise Problem(f"The payment is {report.status} by now, so it cannot become {status}.")
    report.status, report.amount, report.at = status, amount, context.now
    actions.payments.report_payments(order, [report], context)
    actions.payments.end_check(payment, context)
    actions.fulfillment.start_fulfillment(order, context)


def record_adjustment(adjustment: QuerySet[Adjustment], context: Context, *, status: str) -> None:
    """For an outcome that you have seen at the provider. Nothing is sent there."""
    if status == Adjustment.Status.SUCCEEDED:
        actions.adjustments.complete_adjustments(adjustment, context)
    else:
        actions.adjustments.fail_adjustments(adjustment, context.reason, context)


def _require_accounting() -> None:
    if not services.configured("accounting"):
        raise Problem("No Accounting is configured. Set ACCOUNTING_URL or STRIPE_API_KEY.")
