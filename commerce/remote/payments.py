from typing import Any

from commerce import actions, services
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from commerce.remote import talking
from commerce.services.messages import BadAnswer, PaymentRequest, PaymentState
from sweeps import Call, Context, GiveUp, Later, coordination, events
from sweeps.errors import describe
from sweeps.sql import fetch, load


class _Asking:
    """Each step is named after the method of Accounting that it calls."""

    def call(self, call: Call) -> Any:
        if call.lookup:
            return self._find(call)
        asked = PaymentRequest.model_validate(call.request["payment"])
        answer = getattr(services.accounting(), call.step)(asked, call.key)
        return talking.checked_payment(answer, asked)

    def _find(self, call: Call) -> Any:
        asked = PaymentRequest.model_validate(call.request["payment"])
        found = services.accounting().find_payment(asked)
        return None if found is None else talking.checked_payment(found, asked)


class Recover(_Asking):
    def prepare(self, payment: Payment, context: Context) -> Call:
        return Call("find_payment", _request(payment), lookup=True)

    def look_up(self, call: Call) -> Any:
        """Never None: a cancel is not just repeated, since it may no longer be wanted."""
        return {"found": self._find(call)}

    def settle(
        self, payment: Payment, call: Call, answer: Any, context: Context
    ) -> Call | Later | None:
        this, only_looked = Payment.objects.filter(pk=payment.pk), call.lookup
        if answer and "found" in answer:
            answer, only_looked = answer["found"], True
        if answer:
            load(payment, "order")
            talking.apply(PaymentState.read(answer), payment.order, payment.ref, context)
        payment = fetch(Payment, payment.pk)
        if call.request["check"] != _check(payment):
            return Later(context.now, "Another check was asked for during this one.")
        if payment.check_at and only_looked:
            found = answer["status"] if answer else "nothing"
            events.record(this, "payment.checked", context, {"found": found})
        # One that the shop called failed stays due for as long as it could still be paid.
        lingers = payment.status == Payment.Status.FAILED and _is_pending(answer)
        if not (lingers and payment.order.status == Order.Status.VOID):
            missing = answer is None and payment.status in Payment.RECEIVED
            error = "Accounting does not know it." if missing else ""
            actions.payments.end_check(this, context, error=error)
            if (payment := fetch(Payment, payment.pk)).status not in Payment.IN_FLIGHT:
                return None
        if only_looked and _is_unwanted(payment, context):
            return Call("cancel", _request(payment))
        until, deadline = talking.next_poll(payment.at, context), payment.order.pay_by
        return Later(
            min(until, deadline) if deadline and deadline > context.now else until,
            "It is still pending at the provider." if answer else "The provider does not know it.",
        )


def give_up_check(payment: Payment, error: Exception, context: Context) -> None:
    """A payment in flight stays parked. Of any other, only the check has failed."""
    finished = Payment.objects.filter(pk=payment.pk).exclude(status__in=Payment.IN_FLIGHT)
    actions.payments.end_check(finished, context, error=describe(error))


class Settle(_Asking):
    def prepare(self, payment: Payment, context: Context) -> Call | Later:
        owing = payment.order_row.filter(~facts.COLLECTED, status=Order.Status.FULFILLED)
        if payment.cancelling or not owing.exists():
            # From here on it does not count as received, so it cannot revive the order.
            Payment.objects.filter(pk=payment.pk).update(cancelling=True)
            return Call("cancel", _request(payment))
        if owing.filter(facts.CAPTURED).exists():
            raise GiveUp(
                "The order was paid without this authorization, and then refunded. Capture or "
                "cancel it at the provider, then check the payment."
            )
        earlier = payment.order.payments.filter(status=payment.status, pk__lt=payment.pk)
        if earlier.filter(cancelling=False).exists():
            return Later(context.now, "An earlier authorization may yet cover the order.")
        return Call("capture", _request(payment))

    def look_up(self, call: Call) -> Any:
        found = self._find(call)
        return found if found and found["status"] not in ("pending", "authorized") else None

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
    return {"payment": asked, "check": _check(payment)}


def _check(payment: Payment) -> str | None:
    return payment.check_at.isoformat() if payment.check_at else None


def _is_pending(answer: Any) -> bool:
    return bool(answer) and answer["status"] == "pending"


def _is_unwanted(payment: Payment, context: Context) -> bool:
    """Its order is void or about to be, or it is an installment that other money has overtaken."""
    ours = payment.order.payments.filter(pk=payment.pk, ref__in=payment.order.bills.values("key"))
    if payment.order.status == Order.Status.VOID or ours.filter(facts.EXCESSIVE).exists():
        return True
    # Cancelling is the void's first half, so whatever stops the one stops the other.
    lapsed = payment.order_row.filter(*facts.LAPSING.values(), pay_by__lte=context.now)
    return lapsed.exists() and not coordination.is_held_back("checkout.void_elapsed_orders")
