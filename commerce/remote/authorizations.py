"""Capture as much of an authorization as is owed, or cancel it if nothing is owed."""

from typing import Any

from django.db.models import F

from commerce import actions
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from commerce.remote import answers, payments, reading
from sweeps import Call, Context, GiveUp, Later
from sweeps.toolkit.errors import BadAnswer
from sweeps.toolkit.passes import Answered
from sweeps.toolkit.text import money

SETTLING = "checkout.settle_overdue_authorizations"


class Settle:
    def prepare(self, payment: Payment, context: Context) -> Call | Later:
        owed = _owed(payment)
        if owed is None:
            raise GiveUp(
                "Some of the order's other money has gone back or is disputed, so it is not clear "
                "how much is owed. Capture or cancel this at the provider, then look it up."
            )
        if not owed:
            actions.payments.mark_cancelling(payment)
            return payments.prepare_instruction("cancel", payment, SETTLING)
        earlier = payment.order.payments.filter(status=payment.status, pk__lt=payment.pk)
        if earlier.filter(cancelling=False).exists():
            return Later(context.now, "An earlier authorization may yet cover the order.")
        return payments.prepare_instruction("capture", payment, SETTLING, **_part(payment, owed))

    def is_outdated(self, payment: Payment, call: Call) -> bool:
        if call.step != "capture":
            return False
        asked, owed = call.request["payment"].get("capture_amount"), _owed(payment)
        return not owed or asked != _part(payment, owed).get("capture_amount")

    def look_up(self, call: Call) -> Any:
        found = reading.look_up(call)
        return found if found and found["status"] not in ("pending", "authorized") else None

    def call(self, call: Call) -> Any:
        answer = payments.send(call)
        if answer["status"] == "authorized":
            raise BadAnswer(f"Accounting was asked to {call.step} it, but it is still authorized.")
        return answer

    def settle(self, payment: Payment, call: Call, answer: Any, context: Context) -> Later | None:
        changed = reading.apply([Answered(payment, call, answer)], context)
        actions.fulfillment.start_fulfillment(changed, context)
        if answer["status"] == "pending":
            until = answers.next_poll(payment.at, context)
            return Later(until, f"The provider is still working on the {call.step}.")
        return None


def _owed(payment: Payment) -> int | None:
    """The amount to capture, or None if that depends on why the order's other money went back."""
    fulfilled = payment.order_row.filter(status=Order.Status.FULFILLED)
    unpaid = fulfilled.values_list(F("total") - facts.CAPTURED, F("total") - facts.KEPT).first()
    if payment.cancelling or not unpaid:
        return 0
    before_refunds, after_refunds = (min(max(int(each), 0), payment.amount) for each in unpaid)
    return before_refunds if before_refunds == after_refunds else None


def _part(payment: Payment, owed: int) -> dict[str, str]:
    amount = money.to_major(owed, payment.order.currency)
    return {"capture_amount": f"{amount:f}"} if owed < payment.amount else {}
