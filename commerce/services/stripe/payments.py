"""A payment at Stripe is a PaymentIntent, or a Checkout Session that may come to have one.

Each change reads the payment before and after, since its state may have moved on, and a state
error from Stripe then says no more than that.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from commerce.services.messages import BadAnswer, PaymentRequest, PaymentState, Trace
from commerce.services.stripe.client import Data, ask, customer_of, from_stripe, sum_of, to_stripe
from sweeps import GiveUp, Refused

OURS = "sweepconsole_ref"  # The metadata that marks what we created.

_STATUSES = {
    # Even a declined intent can still be paid, so it is pending until it is cancelled.
    "requires_payment_method": "pending",
    "requires_confirmation": "pending",
    "requires_action": "pending",
    "processing": "pending",
    "requires_capture": "authorized",
    "succeeded": "succeeded",
    "canceled": "cancelled",
}
_CANNOT_GO_ON_ALONE = ("requires_payment_method", "requires_action")


class Payments:
    def __init__(self, api: Any) -> None:
        self.api = api

    def find(self, payment: PaymentRequest) -> PaymentState | None:
        """With no `provider_ref` there is nothing to read: Stripe's search can lag an hour."""
        if not payment.provider_ref:
            return None
        if not payment.provider_ref.startswith("cs_"):
            return self.state(payment.provider_ref)
        session = ask(self.api.checkout.sessions.retrieve, payment.provider_ref)
        state = self.state(session["payment_intent"]) if session.get("payment_intent") else None
        if state and (state.status != "pending" or session["status"] != "expired"):
            return state
        statuses = {"open": "pending", "complete": "pending", "expired": "cancelled"}
        status = statuses.get(session["status"], session["status"])
        return PaymentState.read(sum_of(session, "amount_total") | {"status": status})

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        if (state := self._known(payment)).status != "authorized":
            return state
        return self._change(payment, state, self.api.payment_intents.capture, key)

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        state = self._known(payment)
        if state.status == payment.status == "authorized":
            return self._change(payment, state, self.api.payment_intents.cancel, key)
        if state.status != "pending":
            return state
        # While it is being processed, Stripe refuses to end it, and it has to be waited for.
        with suppress(Refused):
            self._end(payment.provider_ref, key)
        return self._known(payment)

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Only creates the intent. No money moves until its id is stored and it is confirmed."""
        customer = ask(self.api.customers.retrieve, customer_of(payment.account))
        method = (customer.get("invoice_settings") or {}).get("default_payment_method")
        if not method:
            raise Refused(f"Stripe customer {payment.account} has no default payment method.")
        intent = ask(
            self.api.payment_intents.create,
            key=key,
            amount=to_stripe(payment.amount, payment.currency),
            currency=payment.currency.lower(),
            customer=payment.account,
            payment_method=method,
            metadata={OURS: payment.ref, "workspace": payment.workspace, "order": payment.order},
        )
        return self.state(intent["id"])

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        if not (state := self._known(payment)).needs_confirmation:
            return state
        try:
            ask(self.api.payment_intents.confirm, state.id, key=key, off_session=True)
        except Refused:
            if self._known(payment).needs_confirmation:
                raise
        return self._known(payment)

    def trace(self, provider_ref: str) -> Trace:
        if not provider_ref.startswith("pi_"):
            # A session that was paid also sends word of its intent, and so does an invoice.
            return Trace(holds_money=False)
        state = self.state(provider_ref)
        held = state.status in ("authorized", "succeeded") and (state.refunded or 0) < state.amount
        return Trace.read({"aliases": self._sessions(provider_ref), "holds_money": held})

    def state(self, intent_id: str) -> PaymentState:
        intent = ask(self.api.payment_intents.retrieve, intent_id, expand=["latest_charge"])
        if intent["status"] not in _STATUSES:
            raise BadAnswer(f"Stripe gives {intent_id} the unknown status {intent['status']!r}.")
        status, ours = _STATUSES[intent["status"]], (intent.get("metadata") or {}).get(OURS, "")
        if ours and intent["status"] in _CANNOT_GO_ON_ALONE:
            status = "failed"  # Nobody has this intent's secret, so nobody can still pay it.
        charge = intent.get("latest_charge") or {}
        details = charge.get("payment_method_details") or {}
        deadline = (details.get(details.get("type")) or {}).get("capture_before")
        was_captured = status == "succeeded" and intent.get("amount_received")
        return PaymentState.read(
            sum_of(intent, "amount_received" if was_captured else "amount")
            | {
                "status": status,
                "ref": ours,
                "refunded": self._refunded(intent, charge) if status == "succeeded" else None,
                "reason": (intent.get("last_payment_error") or {}).get("message"),
                "disputed": charge.get("disputed"),
                "capture_before": deadline and datetime.fromtimestamp(deadline, UTC),
                "needs_confirmation": bool(ours) and intent["status"] == "requires_confirmation",
            }
        )

    def refunds(self, intent_id: str) -> list[Data]:
        found = ask(self.api.refunds.list, payment_intent=intent_id, limit=100)
        if found.get("has_more"):
            raise GiveUp(f"{intent_id} has over 100 refunds at Stripe, which is more than we read.")
        return list(found["data"])

    def intent_id(self, payment: PaymentRequest) -> str:
        return self._known(payment).id

    def _end(self, provider_ref: str, key: str) -> None:
        if provider_ref.startswith("cs_"):
            ask(self.api.checkout.sessions.expire, provider_ref, key=key)
            return
        try:
            ask(self.api.payment_intents.cancel, provider_ref, key=key)
        except Refused:
            # An intent that a Checkout Session made ends only with its session.
            for session in self._sessions(provider_ref):
                self._end(session, f"{key}-session")

    def _sessions(self, intent_id: str) -> list[str]:
        found = ask(self.api.checkout.sessions.list, payment_intent=intent_id)
        return [each["id"] for each in found["data"]]

    def _refunded(self, intent: Data, charge: dict[str, Any]) -> Any:
        """The charge's own total counts refunds that are still pending, and may yet fail."""
        if not charge.get("amount_refunded"):
            return None
        made = [each for each in self.refunds(intent["id"]) if each["status"] == "succeeded"]
        return from_stripe(sum(each["amount"] for each in made), intent["currency"])

    def _known(self, payment: PaymentRequest) -> PaymentState:
        if (state := self.find(payment)) is None:
            raise GiveUp(
                f"Payment {payment.ref} has no provider_ref, so Stripe cannot be asked about it. "
                "Find it at Stripe, and record its outcome."
            )
        # Before anything is changed there: a wrong provider_ref names somebody else's payment.
        return state.matching(payment)

    def _change(
        self, payment: PaymentRequest, before: PaymentState, method: Any, key: str
    ) -> PaymentState:
        try:
            ask(method, before.id, key=key)
        except Refused:
            if self._known(payment).status == before.status:
                raise
        return self._known(payment)
