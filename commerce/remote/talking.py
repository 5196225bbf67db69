"""What the conversations with Accounting share."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Sum

from commerce import actions
from commerce.models import Adjustment, Order, Payment
from commerce.services.messages import BadAnswer, PaymentRequest, PaymentState
from sweeps import Context, Refused, money
from sweeps.errors import describe
from sweeps.sql import load

SOONEST_POLL, LATEST_POLL = timedelta(minutes=2), timedelta(hours=6)


def next_poll(since: datetime, context: Context) -> datetime:
    """A quarter of its age from now, because providers ration reads."""
    return context.now + min(max((context.now - since) / 4, SOONEST_POLL), LATEST_POLL)


def about(order: Order) -> dict[str, Any]:
    load(order, "workspace")
    return {"workspace": order.workspace.slug, "order": order.ref}


def priced(order: Order, amount: int) -> dict[str, Any]:
    return {"amount": money.to_major(amount, order.currency), "currency": order.currency}


def minor(amount: Decimal, currency: str) -> int:
    try:
        return money.to_minor(amount, currency)
    except ValueError as error:
        raise BadAnswer(f"The service's answer is malformed: {error}.") from None


def payment_request(payment: Payment) -> PaymentRequest:
    load(payment, "order")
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
    minor(state.refunded or Decimal(0), state.currency)
    return state.model_dump(mode="json")


def or_refusal(send: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """For a call whose refusal is an outcome to settle, not a failure to try again."""
    try:
        return send()
    except Refused as refusal:
        return {"refused": describe(refusal)}


def as_report(state: PaymentState, order: Order, ref: str, context: Context) -> Payment:
    credits = order.adjustments.filter(
        payment__ref=ref, kind=Adjustment.Kind.CREDIT, status=Adjustment.Status.SUCCEEDED
    )
    amount = minor(state.amount, order.currency)
    credited = credits.aggregate(sum=Sum("amount", default=0))["sum"]
    return Payment(
        workspace_id=order.workspace_id,
        order=order,
        ref=ref,
        status=state.status,
        amount=amount,
        refunded=min(minor(state.refunded or Decimal(0), order.currency) + credited, amount),
        at=context.now,
        provider_ref=state.id,
        capture_before=state.capture_before,
        disputed=bool(state.disputed),
    )


def apply(state: PaymentState, order: Order, ref: str, context: Context) -> None:
    row = Order.objects.filter(pk=order.pk)
    report = as_report(state, order, ref, context)
    actions.payments.report_payments(row, [report], context, why=state.reason)
    actions.fulfillment.start_fulfillment(row, context)
