"""Capture, cancel and charge at Stripe.

Each change reads the payment before and after, since its state may have moved on, and a state
error from Stripe then says no more than that.
"""

from contextlib import suppress
from typing import Any

from commerce.services.messages import PaymentRequest, PaymentState
from commerce.services.stripe import intents, lookup
from commerce.services.stripe.client import ask, customer_of, every, is_marked, mark, to_stripe
from sweeps import Refused


class Payments:
    def __init__(self, api: Any) -> None:
        self.api = api

    def find(self, payment: PaymentRequest) -> PaymentState | None:
        found = lookup.find(self.api, payment)
        return found.state if found else None

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        if (state := self._known(payment)).status != "authorized":
            return state
        part = {}
        if payment.capture_amount is not None:
            part["amount_to_capture"] = to_stripe(payment.capture_amount, payment.currency)
        return self._change(payment, state, self.api.payment_intents.capture, key, **part)

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        found = lookup.known(self.api, payment)
        state = found.state
        if state.status == payment.status == "authorized":
            return self._change(payment, state, self.api.payment_intents.cancel, key)
        # Stripe would cancel a bank debit that is processing, but its buyer has paid in time.
        if state.status != "pending" or found.is_processing:
            return state
        with suppress(Refused):
            self._end(payment.provider_ref, state, key)
        return self._known(payment)

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Only creates the intent. No money moves until its id is stored and it is confirmed."""
        account = customer_of(payment.account)
        # After a restore from a backup, Stripe may have the intent and have forgotten its key.
        earlier = every(self.api.payment_intents.list, customer=account)
        intent = next((each for each in earlier if is_marked(each, payment)), None) or ask(
            self.api.payment_intents.create,
            key=key,
            amount=to_stripe(payment.amount, payment.currency),
            currency=payment.currency.lower(),
            customer=account,
            payment_method=self._default_method(account),
            metadata=mark(payment),
        )
        return intents.state(self.api, intents.read(self.api, intent["id"]))

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        if not (state := self._known(payment)).needs_confirmation:
            return state
        try:
            ask(self.api.payment_intents.confirm, state.id, key=key, off_session=True)
        except Refused:
            if self._known(payment).needs_confirmation:
                raise
        return self._known(payment)

    def _default_method(self, account: str) -> str:
        customer = ask(self.api.customers.retrieve, account)
        if method := (customer.get("invoice_settings") or {}).get("default_payment_method"):
            return str(method)
        raise Refused(f"Stripe customer {account} has no default payment method.")

    def _end(self, provider_ref: str, state: PaymentState, key: str) -> None:
        expire = self.api.checkout.sessions.expire
        if provider_ref.startswith("cs_"):
            ask(expire, provider_ref, key=key)
            return
        try:
            ask(self.api.payment_intents.cancel, state.id, key=key)
        except Refused:
            # An intent that a Checkout Session made ends only with its session.
            for session in intents.sessions(self.api, state.id):
                ask(expire, session["id"], key=f"{key}-session")

    def _known(self, payment: PaymentRequest) -> PaymentState:
        return lookup.known(self.api, payment).state

    def _change(
        self, payment: PaymentRequest, before: PaymentState, method: Any, key: str, **params: Any
    ) -> PaymentState:
        try:
            ask(method, before.id, key=key, **params)
        except Refused:
            if self._known(payment).status == before.status:
                raise
        return self._known(payment)
