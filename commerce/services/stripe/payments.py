"""Capture, cancel and charge at Stripe.

Each change looks the payment up before and after, because its state may have changed meanwhile. If
it has, Stripe's refusal is not an error, and the new state is returned.
"""

from contextlib import suppress
from typing import Any

from commerce.services.messages import PaymentRequest, PaymentState
from commerce.services.stripe import client, intents, lookup
from commerce.services.stripe.client import call, customer_of, list_all, to_stripe
from sweeps import Refused


class Payments:
    def __init__(self, api: Any) -> None:
        self.api = api

    def find(self, payment: PaymentRequest) -> PaymentState | None:
        found = lookup.find(self.api, payment)
        return found.state if found else None

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        if (state := self._state(payment)).status != "authorized":
            return state
        part = {}
        if payment.capture_amount is not None:
            part["amount_to_capture"] = to_stripe(payment.capture_amount, payment.currency)
        return self._change(payment, state, self.api.payment_intents.capture, key, **part)

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        found = lookup.require(self.api, payment)
        state = found.state
        if state.status == payment.status == "authorized":
            return self._change(payment, state, self.api.payment_intents.cancel, key)
        # Stripe would cancel a bank debit that is processing, but its buyer has paid in time.
        if state.status != "pending" or found.is_processing:
            return state
        with suppress(Refused):
            self._cancel_pending(payment.provider_ref, state, key)
        return self._state(payment)

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Only creates the intent. No money moves until its id is stored and it is confirmed."""
        account = customer_of(payment.account)
        # After we restore a backup, the intent may exist although Stripe has forgotten its key.
        earlier = list_all(self.api.payment_intents.list, customer=account)
        intent = client.find_marked(earlier, payment) or call(
            self.api.payment_intents.create,
            key=key,
            amount=to_stripe(payment.amount, payment.currency),
            currency=payment.currency.lower(),
            customer=account,
            payment_method=self._default_method(account),
            metadata=client.mark(payment),
        )
        return intents.state(self.api, intents.read(self.api, intent["id"]))

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        if not (state := self._state(payment)).needs_confirmation:
            return state
        return self._change(payment, state, self.api.payment_intents.confirm, key, off_session=True)

    def _default_method(self, account: str) -> str:
        customer = call(self.api.customers.retrieve, account)
        if method := (customer.get("invoice_settings") or {}).get("default_payment_method"):
            return str(method)
        raise Refused(f"Stripe customer {account} has no default payment method.")

    def _cancel_pending(self, provider_ref: str, state: PaymentState, key: str) -> None:
        expire = self.api.checkout.sessions.expire
        if provider_ref.startswith("cs_"):
            call(expire, provider_ref, key=key)
            return
        try:
            call(self.api.payment_intents.cancel, state.id, key=key)
        except Refused:
            # A Checkout Session's intent can be cancelled only by expiring the session.
            for session in intents.sessions(self.api, state.id):
                call(expire, session["id"], key=f"{key}-session")

    def _state(self, payment: PaymentRequest) -> PaymentState:
        return lookup.require(self.api, payment).state

    def _change(
        self, payment: PaymentRequest, before: PaymentState, method: Any, key: str, **params: Any
    ) -> PaymentState:
        try:
            call(method, before.id, key=key, **params)
        except Refused:
            now = self._state(payment)
            if (now.status, now.needs_confirmation) == (before.status, before.needs_confirmation):
                raise
        return self._state(payment)
