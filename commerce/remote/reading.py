"""Look up a payment at the provider, along with those of its refunds that could still fail."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q
from django.db.models.functions import Coalesce

from commerce import actions, services
from commerce.models import Adjustment, Payment
from commerce.remote import answers
from commerce.services.messages import PaymentRequest, PaymentState, RefundRequest, RefundState
from sweeps import Call, Context
from sweeps.toolkit.db import load
from sweeps.toolkit.text import money

REFUNDS_CAN_FAIL_FOR = timedelta(days=35)


def request(payment: Payment) -> dict[str, Any]:
    asked = answers.payment_request(payment).model_dump(mode="json")
    return {"payment": asked, "check": payment.check_at and payment.check_at.isoformat()}


def prepare(payment: Payment, context: Context) -> Call:
    asked = request(payment)
    if payment.refunded:
        expected = payment.refunded - actions.refund_totals.listed(payment).off_provider
        asked["refunded"] = money.to_major(expected, payment.order.currency)
        asked["refunds"] = [
            {"is_ours": bool(each.key), "refund": answers.refund_request(each).model_dump()}
            for each in _recent_refunds(payment, context)
        ]
    return Call("find_payment", asked, lookup=True)


def look_up(call: Call) -> dict[str, Any] | None:
    """A refund that the shop made is looked up only if the provider's total is less than ours."""
    accounting = services.accounting()
    asked = PaymentRequest.model_validate(call.request["payment"])
    if (found := accounting.find_payment(asked)) is None:
        return None
    state = answers.checked_payment(found, asked)
    total = state["refunded"]
    is_short = total is not None and Decimal(total) < call.request.get("refunded", 0)
    for each in call.request.get("refunds", ()):
        refund = RefundRequest.model_validate(each["refund"])
        if (each["is_ours"] or is_short) and (outcome := accounting.find_refund(refund)):
            state.setdefault("refunds", {})[refund.ref] = answers.checked_refund(outcome, refund)
    return state


def apply(payment: Payment, answer: dict[str, Any], call: Call, context: Context) -> None:
    load(payment, "order")
    for ref, state in answer.get("refunds", {}).items():
        refund = RefundState.read(state)
        answers.apply_refund(refund, payment.adjustments.get(ref=ref), call, context)
    answers.apply(PaymentState.read(answer), payment.order, payment.ref, call, context)


class Reread:
    def prepare(self, payment: Payment, context: Context) -> Call:
        return prepare(payment, context)

    def call(self, call: Call) -> Any:
        return look_up(call)

    def settle(self, payment: Payment, call: Call, answer: Any, context: Context) -> None:
        if answer is None:
            actions.lookups.put_off_lookup(payment, context)
        else:
            apply(payment, answer, call, context)
            actions.lookups.schedule_next_lookup(payment.row.get(), context)


def _recent_refunds(payment: Payment, context: Context) -> list[Adjustment]:
    at_provider = payment.adjustments.exclude(actions.refund_totals.UNKNOWN_TO_PROVIDER)
    findable = at_provider.filter(~Q(key="", provider_ref=""), status=Adjustment.Status.SUCCEEDED)
    dated = findable.alias(at=Coalesce("ended_at", "created_at"))
    return list(dated.filter(at__gte=context.now - REFUNDS_CAN_FAIL_FOR).order_by("pk"))
