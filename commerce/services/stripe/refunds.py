"""A refund goes back by the payment's intent, and a credit goes to the customer's balance.

Each is looked for before it is made, because after a restore from a backup Stripe may have it and
have forgotten its key.
"""

from collections.abc import Iterable
from typing import Any

from commerce.services.messages import RefundRequest, RefundState
from commerce.services.stripe import lookup
from commerce.services.stripe.client import (
    Data,
    Missing,
    ask,
    customer_of,
    every,
    is_marked,
    mark,
    sum_of,
    to_stripe,
)
from sweeps import Refused

_STATUSES = {"requires_action": "pending", "canceled": "failed"}


class Refunds:
    def __init__(self, api: Any) -> None:
        self.api = api
        self.credits = api.customers.balance_transactions

    def make(self, refund: RefundRequest, key: str) -> RefundState:
        amount = to_stripe(refund.amount, refund.currency)
        if refund.kind == "credit":
            customer = customer_of(refund.payment.account)
            credit = {"amount": -amount, "currency": refund.currency.lower()}
            return _state(
                _marked(every(self.credits.list, customer), refund)
                or ask(self.credits.create, customer, key=key, metadata=mark(refund), **credit)
            )
        if not (intent_id := self._intent_id(refund)):
            raise Refused(
                f"Stripe took no money for payment {refund.payment.ref}, so it cannot refund it. "
                "Credit it, or return it in the way that it came."
            )
        terms = {"payment_intent": intent_id, "amount": amount, "metadata": mark(refund)}
        return _state(
            _marked(every(self.api.refunds.list, payment_intent=intent_id), refund)
            or ask(self.api.refunds.create, key=key, **terms)
        )

    def find(self, refund: RefundRequest) -> RefundState | None:
        """With its id, this takes one request."""
        try:
            found = self._find_credit(refund) if refund.kind == "credit" else self._find(refund)
        except Missing:
            return None
        return _state(found) if found else None

    def _find(self, refund: RefundRequest) -> Data | None:
        paid_by = refund.payment.provider_ref
        if refund.provider_ref.startswith(("re_", "pyr_")):
            found = ask(self.api.refunds.retrieve, refund.provider_ref)
            is_anothers = paid_by.startswith("pi_") and found["payment_intent"] != paid_by
            return None if is_anothers else found
        if refund.provider_ref or not (intent_id := self._intent_id(refund)):
            return None
        return _marked(every(self.api.refunds.list, payment_intent=intent_id), refund)

    def _find_credit(self, refund: RefundRequest) -> Data | None:
        if not (customer := refund.payment.account):
            return None
        if refund.provider_ref.startswith("cbtxn_"):
            return ask(self.credits.retrieve, customer, refund.provider_ref)
        return None if refund.provider_ref else _marked(every(self.credits.list, customer), refund)

    def _intent_id(self, refund: RefundRequest) -> str:
        """Empty if the money came by no intent, or by another provider."""
        paid_by = refund.payment.provider_ref
        if paid_by and not paid_by.startswith(lookup.PREFIXES):
            return ""
        intent = lookup.known(self.api, refund.payment).intent
        return str(intent["id"]) if intent else ""


def _marked(objects: Iterable[Data], refund: RefundRequest) -> Data | None:
    return next((each for each in objects if is_marked(each, refund)), None)


def _state(found: Data) -> RefundState:
    whole = sum_of(found)
    if found["object"] == "customer_balance_transaction":
        return RefundState.read(whole | {"amount": -whole["amount"], "status": "succeeded"})
    status = _STATUSES.get(found["status"], found["status"])
    return RefundState.read(whole | {"status": status, "reason": found.get("failure_reason")})
