"""Build requests to Accounting, validate its answers, and pass them to the actions as reports."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from commerce import actions
from commerce.facts.reports import PaymentReport, Report
from commerce.models import Adjustment, Order, Payment
from commerce.services.messages import PaymentRequest, PaymentState, RefundRequest, RefundState
from sweeps import Call, Context, Refused
from sweeps.toolkit.errors import BadAnswer, describe
from sweeps.toolkit.text import money

SOONEST_POLL, LATEST_POLL = timedelta(minutes=2), timedelta(hours=6)


def next_poll(since: datetime, context: Context) -> datetime:
    """Wait for a quarter of the time that has passed, because providers limit lookups."""
    return context.now + min(max((context.now - since) / 4, SOONEST_POLL), LATEST_POLL)


def about(order: Order) -> dict[str, Any]:
    return {"workspace": order.workspace.slug, "order": order.ref}


def priced(order: Order, amount: int) -> dict[str, Any]:
    return {"amount": money.to_major(amount, order.currency), "currency": order.currency}


def minor(amount: Decimal, currency: str) -> int:
    try:
        return money.to_minor(amount, currency)
    except ValueError as error:
        raise BadAnswer(f"The service's answer is malformed: {error}.") from None


def payment_request(payment: Payment) -> PaymentRequest:
    order = payment.order
    return PaymentRequest(
        ref=payment.ref,
        provider_ref=payment.provider_ref,
        status=payment.status,
        account=order.billing_account,
        **about(order),
        **priced(order, payment.amount),
    )


def checked_payment(answer: Any, asked: PaymentRequest) -> dict[str, Any]:
    state = PaymentState.read(answer).matching(asked)
    if state.ref not in ("", asked.ref):
        raise BadAnswer(f"The service answered for payment {state.ref!r}, not {asked.ref!r}.")
    for amount in (state.amount, state.refunded, state.charged_back):
        minor(amount or Decimal(0), state.currency)
    return state.model_dump(mode="json")


def refund_request(adjustment: Adjustment) -> RefundRequest:
    return RefundRequest(
        ref=adjustment.ref,
        provider_ref=adjustment.provider_ref,
        kind=adjustment.kind,
        payment=payment_request(adjustment.payment),
        **about(adjustment.order),
        **priced(adjustment.order, adjustment.amount),
    )


def checked_refund(answer: Any, asked: RefundRequest) -> dict[str, Any]:
    return RefundState.read(answer).matching(asked).model_dump(mode="json")


def or_refusal(send: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return a refusal as an answer for `settle`, so that it is not retried as a failure."""
    try:
        return send()
    except Refused as refusal:
        return {"refused": describe(refusal)}


def as_report(state: PaymentState, ref: str, call: Call) -> PaymentReport:
    def amount(value: Decimal | None) -> int | None:
        return None if value is None else minor(value, state.currency)

    return PaymentReport(
        ref=ref,
        status=state.status,
        amount=minor(state.amount, state.currency),
        read_at=call.asked_at,
        reason=state.reason,
        provider_ref=state.id,
        capture_before=state.capture_before,
        refunded=amount(state.refunded),
        refunding=state.refunding,
        disputed=state.disputed,
        dispute=state.dispute,
        dispute_ref=state.dispute_ref,
        charged_back=amount(state.charged_back),
    )


def apply(state: PaymentState, order: Order, ref: str, call: Call, context: Context) -> None:
    changed = actions.payments.report_payments({order: [as_report(state, ref, call)]}, context)
    actions.fulfillment.start_fulfillment(changed, context)


def apply_refund(state: RefundState, adjustment: Adjustment, call: Call, context: Context) -> None:
    status = Adjustment.Status.IN_PROGRESS if state.status == "pending" else state.status
    report = Report(
        status=status, reason=state.reason, provider_ref=state.id, read_at=call.asked_at
    )
    actions.refunds.report_outcome(adjustment.row, report, context)
