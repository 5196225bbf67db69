"""Refund a payment through its intent, or credit the customer's balance at Stripe.

Both look for an existing one first: after we restore a backup, it may exist although Stripe has
forgotten its idempotency key.
"""

from typing import Any

from commerce.services.messages import RefundRequest, RefundState
from commerce.services.stripe import client, lookup
from commerce.services.stripe.client import Data, Missing, call, find_marked, list_all, mark
from sweeps import Refused

_STATUSES = {"requires_action": "pending", "canceled": "failed"}


class Refunds:
    def __init__(self, api: Any) -> None:
        self.api = api
        self.credits = api.customers.balance_transactions

    def make(self, refund: RefundRequest, key: str) -> RefundState:
        amount = client.to_stripe(refund.amount, refund.currency)
        if refund.kind == "credit":
            customer = client.customer_of(refund.payment.account)
            credit = {"amount": -amount, "currency": refund.currency.lower()}
            return _state(
                find_marked(list_all(self.credits.list, customer), refund)
                or call(self.credits.create, customer, key=key, metadata=mark(refund), **credit)
            )
        if not (intent_id := self._intent_id(refund)):
            raise Refused(
                f"Stripe took no money for payment {refund.payment.ref}, so it cannot refund it. "
                "Credit it, or return it in the way that it came."
            )
        terms = {"payment_intent": intent_id, "amount": amount, "metadata": mark(refund)}
        return _state(
            find_marked(list_all(self.api.refunds.list, payment_intent=intent_id), refund)
            or call(self.api.refunds.create, key=key, **terms)
        )

    def find(self, refund: RefundRequest) -> RefundState | None:
        """Takes one request if the refund has a `provider_ref`."""
        try:
            found = self._find_credit(refund) if refund.kind == "credit" else self._find(refund)
        except Missing:
            return None
        return _state(found) if found else None

    def _find(self, refund: RefundRequest) -> Data | None:
        paid_by = refund.payment.provider_ref
        if refund.provider_ref.startswith(("re_", "pyr_")):
            found = call(self.api.refunds.retrieve, refund.provider_ref)
            is_for_another_payment = (
                paid_by.startswith("pi_") and found["payment_intent"] != paid_by
            )
            return None if is_for_another_payment else found
        if refund.provider_ref or not (intent_id := self._intent_id(refund)):
            return None
        return find_marked(list_all(self.api.refunds.list, payment_intent=intent_id), refund)

    def _find_credit(self, refund: RefundRequest) -> Data | None:
        if not (customer := refund.payment.account):
            return None
        if refund.provider_ref.startswith("cbtxn_"):
            return call(self.credits.retrieve, customer, refund.provider_ref)
        if refund.provider_ref:
            return None
        return find_marked(list_all(self.credits.list, customer), refund)

    def _intent_id(self, refund: RefundRequest) -> str:
        """Empty if the payment has no intent, or went through another provider."""
        paid_by = refund.payment.provider_ref
        if paid_by and not paid_by.startswith(lookup.PREFIXES):
            return ""
        intent = lookup.require(self.api, refund.payment).intent
        return str(intent["id"]) if intent else ""


def _state(found: Data) -> RefundState:
    amounts = client.sum_fields(found)
    if found["object"] == "customer_balance_transaction":
        return RefundState.read(amounts | {"amount": -amounts["amount"], "status": "succeeded"})
    status = _STATUSES.get(found["status"], found["status"])
    return RefundState.read(amounts | {"status": status, "reason": found.get("failure_reason")})
