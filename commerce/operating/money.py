"""The buttons on payments, refunds and bills. Each docstring is its button's help text."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from commerce import actions
from commerce.facts import connections
from commerce.facts.reports import PaymentReport, Report
from commerce.models import Adjustment, Bill, Difference, Order, Payment
from sweeps import Context
from sweeps.toolkit.db import locked, locked_parents
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.passes import Binding
from sweeps.toolkit.text import money


def refund(
    order: QuerySet[Order],
    context: Context,
    *,
    ref: str,
    payment: Payment,
    amount: int,
    how: str,
    restock: Mapping[str, int],
) -> str:
    """Returns money from one payment. It does not void the order."""
    adjustment = Adjustment(
        workspace_id=payment.workspace_id,
        order=locked(order).get(),
        payment=payment,
        ref=ref,
        kind=Adjustment.Kind.CREDIT if how == "credit" else Adjustment.Kind.REFUND,
        amount=amount,
        outside=how == "outside",
        created_at=context.now,
    )
    if how in Adjustment.Kind.values:
        _require_accounting(payment.row, connections.PAYMENT)
        adjustment.send_at = context.now
        actions.adjustments.start_adjustment(adjustment, context)
        actions.restocking.restock(adjustment, restock, context)
        return f"The {how} has been started. The runner sends it to Accounting."
    if Adjustment.objects.filter(workspace=payment.workspace_id, ref=ref).exists():
        raise Problem(f"This refund ({ref}) has been made already.")
    before = payment.row.get().refunded
    made = Report(status=Adjustment.Status.SUCCEEDED, at=context.now)
    actions.refunds.report_refund(adjustment, made, context)
    actions.restocking.restock(adjustment, restock, context)
    if payment.row.get().refunded == before:
        return "The refund is recorded. The payment's total included it already."
    return "The refund is recorded."


def write_off(order: QuerySet[Order], context: Context, *, amount: int) -> str:
    """The buyer will not be paid this. The amount stays on the order and in the audit log."""
    actions.debts.write_off(order, amount, context)
    return f"{money.display(amount, order.get().currency)} is written off."


def look_up_payment(payment: QuerySet[Payment], context: Context) -> str:
    """Asks Accounting for the payment's current state, and records the answer."""
    _require_accounting(payment, connections.PAYMENT)
    actions.lookups.request_lookup(payment, context)
    return "The runner will ask Accounting about it."


def look_up_differing_payment(difference: QuerySet[Difference], context: Context) -> str:
    """Asks Accounting for the payment's current state, and records the answer."""
    return look_up_payment(Payment.objects.filter(pk__in=difference.values("payment")), context)


def record_payment(
    payment: QuerySet[Payment], context: Context, *, status: str, amount: int
) -> str:
    """Records an outcome that you have seen at the provider. Nothing is sent to the provider."""
    order = locked_parents(Order, payment, "order").get()
    if payment.filter(doubt=Payment.BEING_REFUNDED, status=status).exists():
        raise Problem("The provider is refunding it. Look up the payment once that has ended.")
    actions.duplicates.decide(payment, is_duplicate=status == Payment.Status.DUPLICATE)
    actions.lookups.doubt_payments(payment, "", context)
    seen = PaymentReport(ref=payment.get().ref, status=status, amount=amount, at=context.now)
    actions.payments.report_payments({order: [seen]}, context)
    if (stored := payment.get()).amount != amount and stored.status == Payment.Status.SUCCEEDED:
        raise Problem("The payment had succeeded, so its amount stays. Record a refund instead.")
    actions.lookups.end_lookup(payment, context)
    actions.fulfillment.start_fulfillment(order.row, context)
    return f"The payment is recorded as {'returned' if stored.returned_at else stored.status}."


def record_dispute(
    payment: QuerySet[Payment], context: Context, *, dispute: str, taken: int
) -> str:
    """Records a dispute that you have seen at the provider. Nothing is sent to the provider."""
    order, known = locked_parents(Order, payment, "order").get(), payment.get()
    if taken > known.amount:
        raise Problem("That is more than the payment.")
    seen = PaymentReport(
        ref=known.ref,
        status=known.status,
        amount=known.amount,
        dispute=dispute,
        dispute_at=context.now,
        charged_back=taken if dispute == Payment.Dispute.LOST else None,
    )
    actions.payments.report_payments({order: [seen]}, context)
    actions.fulfillment.start_fulfillment(order.row, context)
    return "The dispute is recorded."


def record_adjustment(adjustment: QuerySet[Adjustment], context: Context, *, status: str) -> str:
    """Records an outcome that you have seen at the provider. Nothing is sent to the provider."""
    if status == "outside":
        actions.refunds.mark_outside(adjustment, context)
    else:
        seen = Report(status=status, reason=context.reason, at=context.now)
        actions.refunds.report_outcome(adjustment, seen, context)
    actions.refund_totals.end_mismatch(adjustment.get().payment, context)
    return "The outcome is recorded."


def approve_refund(adjustment: QuerySet[Adjustment], context: Context) -> str:
    """Sends it to Accounting now. Check first that the buyer has not had this money."""
    _require_accounting(adjustment, connections.ADJUSTMENT)
    actions.approvals.approve_refunds(adjustment, context)
    return "The runner will send it to Accounting."


def approve_bill(bill: QuerySet[Bill], context: Context) -> str:
    """Sends it to Accounting now. Check first that the buyer has not been billed for it."""
    _require_accounting(bill, connections.BILL)
    actions.approvals.approve_bills(bill, context)
    return "The runner will send it to Accounting."


def mark_billed(bill: QuerySet[Bill], context: Context) -> None:
    """For a bill that was sent another way, or should not be sent. Accounting is not called."""
    actions.billing.mark_billed(bill, context)


def bill_again(order: QuerySet[Order], context: Context) -> str:
    """Sends the refused invoice or installment to Accounting now, as a new attempt."""
    _require_accounting(order, connections.BILLING)
    actions.billing.bill_again(order, context)
    return "The runner will send it to Accounting."


def _require_accounting(records: QuerySet[Any], binding: Binding) -> None:
    if not connections.has_accounting(records, binding):
        raise Problem(
            "No Accounting is configured for it. Connect one in Settings, "
            "or set ACCOUNTING_URL or STRIPE_API_KEY."
        )
