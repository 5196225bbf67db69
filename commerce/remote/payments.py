"""Look up a payment whose outcome is unknown, and cancel it if it is no longer needed."""

from typing import Any

from commerce import actions, services
from commerce.facts import keys
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from commerce.remote import answers, reading
from commerce.services.messages import PaymentRequest
from sweeps import Call, Context, Later
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.db import fetch
from sweeps.toolkit.errors import describe

RECOVERING = "checkout.recover_uncertain_payments"


def prepare_instruction(step: str, payment: Payment, pass_name: str, **more: Any) -> Call:
    """Build a capture or cancel. Each gets a new key, as a reused key replays its first answer."""
    request = reading.request(payment)
    request["payment"] |= more
    tries = coordination.calls(pass_name, payment.row).count()
    key = keys.derive(payment.order, pass_name, step, payment.ref, tries, *more.values())
    return Call(step, request, key=key)


def send(call: Call) -> dict[str, Any]:
    """Each step is named after the method of Accounting that it calls."""
    asked = PaymentRequest.model_validate(call.request["payment"])
    answer = getattr(services.accounting(), call.step)(asked, call.key)
    return answers.checked_payment(answer, asked)


class Recover:
    def prepare(self, payment: Payment, context: Context) -> Call:
        return reading.prepare(payment, context)

    def call(self, call: Call) -> Any:
        return reading.look_up(call) if call.lookup else send(call)

    def look_up(self, call: Call) -> Any:
        """Never return None, which would resend a cancel that may no longer be needed."""
        return {"found": reading.look_up(call)}

    def settle(
        self, payment: Payment, call: Call, answer: Any, context: Context
    ) -> Call | Later | None:
        only_looked = call.lookup
        if answer and "found" in answer:
            answer, only_looked = answer["found"], True
        if answer:
            reading.apply(payment, answer, call, context)
        payment = fetch(Payment, payment.pk)
        if payment.check_at and call.request["check"] != payment.check_at.isoformat():
            return Later(context.now, "Another lookup was requested during this one.")
        if payment.check_at and only_looked:
            found = answer["status"] if answer else "nothing"
            actions.lookups.record_lookup(payment, found, context)
        # A failed payment that the buyer could still complete stays due, if its order needs no
        # money.
        can_be_paid = payment.status == Payment.Status.FAILED and _is_pending(answer)
        if not (can_be_paid and payment.order_row.filter(facts.NEEDS_NO_MONEY).exists()):
            missing = answer is None and payment.status in Payment.RECEIVED
            error = "Accounting does not know it." if missing else ""
            actions.lookups.end_lookup(payment.row, context, error=error)
            if payment.check_at:
                actions.fulfillment.start_fulfillment(payment.order_row, context)
            if payment.status not in Payment.IN_FLIGHT:
                return None
        if only_looked and _is_unwanted(payment, context):
            return prepare_instruction("cancel", payment, RECOVERING)
        until = answers.next_poll(payment.at, context)
        if payment.order.pay_by:
            void_at = payment.order.pay_by + coordination.grace(actions.orders.VOIDING, context.now)
            until = min(until, void_at) if void_at > context.now else until
        why = "It is still pending at the provider." if answer else "The provider does not know it."
        return Later(until, why)


def give_up_lookup(payment: Payment, error: Exception, context: Context) -> None:
    """A pending or uncertain payment stays parked. For any other, end the lookup as failed."""
    finished = payment.row.exclude(status__in=Payment.IN_FLIGHT)
    relied_on = finished.filter(status__in=Payment.RECEIVED, order__status__in=Order.UNFINISHED)
    actions.lookups.doubt_payments(relied_on, "It could not be looked up at the provider.", context)
    actions.lookups.end_lookup(finished, context, error=describe(error))


def _is_pending(answer: Any) -> bool:
    return bool(answer) and answer["status"] == "pending"


def _is_unwanted(payment: Payment, context: Context) -> bool:
    """Its order is paid, void or about to be, or it is an installment for more than is owed."""
    excess = payment.row.filter(facts.EXCESSIVE, ref__in=payment.order.bills.values("key"))
    if payment.order_row.filter(facts.NEEDS_NO_MONEY).exists() or excess.exists():
        return True
    # Cancelling is the first step of the void, so a pause or brake on the void stops it too.
    lapsed = actions.orders.lapsed(context.now).filter(pk=payment.order_id)
    return lapsed.exists() and not coordination.is_stopped(actions.orders.VOIDING)
