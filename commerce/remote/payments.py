from typing import Any

from commerce import services
from commerce.facts.orders import LAPSING
from commerce.models import Order, Payment
from commerce.remote import talking
from commerce.services.messages import BadAnswer, PaymentRequest, PaymentState
from sweeps import Call, Context, Later, coordination


class _Asking:
    """Each step is named after the method of Accounting that it calls."""

    def call(self, call: Call) -> Any:
        if call.lookup:
            return self._find(call)
        asked = PaymentRequest.model_validate(call.request["payment"])
        answer = getattr(services.accounting(), call.step)(asked, call.key)
        return talking.checked_payment(answer, asked)

    def look_up(self, call: Call) -> Any:
        found = self._find(call)
        return found if found and found["status"] not in ("pending", "authorized") else None

    def _find(self, call: Call) -> Any:
        asked = PaymentRequest.model_validate(call.request["payment"])
        found = services.accounting().find_payment(asked)
        return None if found is None else talking.checked_payment(found, asked)


class Recover(_Asking):
    def prepare(self, payment: Payment, context: Context) -> Call:
        return Call("find_payment", _request(payment), lookup=True)

    def settle(
        self, payment: Payment, call: Call, answer: Any, context: Context
    ) -> Call | Later | None:
        if answer is not None:
            talking.apply(PaymentState.read(answer), payment.order, payment.ref, context)
        payment.refresh_from_db()
        if call.request["check"] != _request(payment)["check"]:
            return Later(context.now, "Another check was asked for during this one.")
        Payment.objects.filter(pk=payment.pk).update(check_at=None)
        payment.check_at = None
        if payment.status not in Payment.IN_FLIGHT:
            return None
        if call.lookup and _holds_up_a_void(payment, context):
            return Call("cancel", _request(payment))
        until, deadline = talking.next_poll(payment.at, context), payment.order.pay_by
        return Later(
            min(until, deadline) if deadline and deadline > context.now else until,
            "It is still pending at the provider." if answer else "The provider does not know it.",
        )


class Settle(_Asking):
    def prepare(self, payment: Payment, context: Context) -> Call:
        if payment.order.status == Order.Status.FULFILLED:
            return Call("capture", _request(payment))
        # Money that is on its way out must not revive the order.
        Payment.objects.filter(pk=payment.pk).update(cancelling=True)
        return Call("cancel", _request(payment))

    def call(self, call: Call) -> Any:
        answer = super().call(call)
        if answer["status"] == "authorized":
            raise BadAnswer(f"Accounting was asked to {call.step} it, but it is still authorized.")
        return answer

    def settle(self, payment: Payment, call: Call, answer: Any, context: Context) -> Later | None:
        talking.apply(PaymentState.read(answer), payment.order, payment.ref, context)
        if answer["status"] == "pending":
            until = talking.next_poll(payment.at, context)
            return Later(until, f"The provider is still working on the {call.step}.")
        return None


def _request(payment: Payment) -> dict[str, Any]:
    asked = talking.payment_request(payment).model_dump(mode="json")
    return {"payment": asked, "check": payment.check_at and payment.check_at.isoformat()}


def _holds_up_a_void(payment: Payment, context: Context) -> bool:
    if payment.order.status == Order.Status.VOID:
        return True
    # Cancelling is the void's first half, so whatever stops the one stops the other.
    lapsed = payment.order_row.filter(*LAPSING.values(), pay_by__lte=context.now)
    return lapsed.exists() and not coordination.is_held_back("checkout.void_elapsed_orders")
