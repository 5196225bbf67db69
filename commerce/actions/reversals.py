"""Tell a person when a bank returns a payment, or when a buyer disputes one."""

from django.db.models import Q, QuerySet
from django.db.models.functions import JSONObject

from commerce.actions.flags import flag_unpaid
from commerce.facts import disputes
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import locked
from sweeps.toolkit.models import Severity

PAYMENT_DISPUTED = "payment_disputed"

_DISPUTE_MESSAGES = {
    Payment.Dispute.INQUIRY: "The buyer's bank asks about this payment. Answer at the provider.",
    Payment.Dispute.OPEN: "The buyer disputes this payment. Answer the dispute at the provider.",
    Payment.Dispute.LOST: "The dispute of this payment is lost, and the bank keeps the money.",
}


def record_return(payment: Payment, context: Context) -> None:
    order = payment.order_row
    order.update(waived=0)
    lost = {"payment": payment.ref, "amount": payment.amount, "currency": payment.order.currency}
    events.record(order, "payment.returned", context, lost)
    flag_return(payment, context)


def record_dispute(before: Payment, payment: Payment, context: Context) -> None:
    """Open a new exception each time that the dispute worsens, so that people are alerted again."""
    if disputes.has_worsened(before, payment):
        payment.order_row.update(waived=0)
        payload = {"payment": payment.ref, "dispute": payment.dispute}
        events.record(payment.order_row, "payment.disputed", context, payload)
        exceptions.close_for(payment.row, PAYMENT_DISPUTED, "The dispute has moved on.", context)
        flag_disputes(payment.row, context)
    elif before.disputed and not payment.disputed:
        exceptions.close_for(payment.row, PAYMENT_DISPUTED, "The dispute was won.", context)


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
