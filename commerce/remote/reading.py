"""Look up a payment at the provider, along with those of its refunds that could still fail."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from commerce import actions, services
from commerce.models import Adjustment, Order, Payment
from commerce.remote import answers
from commerce.services.messages import PaymentRequest, PaymentState, RefundRequest, RefundState
from sweeps import Call, Context
from sweeps.toolkit.db import id_list, load_all
from sweeps.toolkit.passes import Answered
from sweeps.toolkit.text import money

REFUNDS_CAN_FAIL_FOR = timedelta(days=35)


def request(payment: Payment) -> dict[str, Any]:
    asked = answers.payment_request(payment).model_dump(mode="json")
    return {"payment": asked, "check": payment.check_at and payment.check_at.isoformat()}


def prepare_all(payments: Sequence[Payment], context: Context) -> list[Call]:
    load_all(load_all(payments, "order"), "workspace")
    return [_lookup(payment, context) for payment in payments]


def _lookup(payment: Payment, context: Context) -> Call:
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
    accounting = services.accounting(call.connection)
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


def apply(batch: Sequence[Answered[Payment]], context: Context) -> QuerySet[Order]:
    """Report what the provider found. Return the orders that changed, which may now be ready."""
    found = [each for each in batch if each.answer]
    orders = load_all([each.record for each in found], "order")
    if len(found) > 1 and any("refunds" in each.answer for each in found):
        # A refund can change grants, and locking their stock order by order could deadlock.
        actions.lines.lock_stock_of(id_list(Order, (order.pk for order in orders)))
    reports = defaultdict(list)
    for payment, call, answer in found:
        for ref, state in answer.get("refunds", {}).items():
            refund = RefundState.read(state)
            answers.apply_refund(refund, payment.adjustments.get(ref=ref), call, context)
        report = answers.as_report(PaymentState.read(answer), payment.ref, call)
        reports[payment.order].append(report)
    return actions.payments.report_payments(reports, context)


class Reread:
    def prepare_all(self, payments: Sequence[Payment], context: Context) -> list[Call]:
        return prepare_all(payments, context)

    def call(self, call: Call) -> Any:
        return look_up(call)

    def settle_all(self, batch: Sequence[Answered[Payment]], context: Context) -> list[None]:
        actions.fulfillment.start_fulfillment(apply(batch, context), context)
        found = id_list(Payment, (each.record.pk for each in batch if each.answer))
        actions.lookups.schedule_next_lookups(found, context)
        missing = id_list(Payment, (each.record.pk for each in batch if not each.answer))
        actions.lookups.put_off_lookups(missing, context)
        return [None] * len(batch)


def _recent_refunds(payment: Payment, context: Context) -> list[Adjustment]:
    at_provider = payment.adjustments.exclude(actions.refund_totals.UNKNOWN_TO_PROVIDER)
    findable = at_provider.filter(~Q(key="", provider_ref=""), status=Adjustment.Status.SUCCEEDED)
    dated = findable.alias(at=Coalesce("ended_at", "created_at"))
    return list(dated.filter(at__gte=context.now - REFUNDS_CAN_FAIL_FOR).order_by("pk"))
