"""Read how a Stripe invoice was paid, as payments toward its order.

Stripe adds the customer's balance to an invoice's amount due, and credits any overpayment to that
balance. Neither belongs to the order, so a payment counts only for its share of the invoice's own
total. Money paid without an intent becomes a payment whose id starts with the invoice's id.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from commerce.services.messages import PaymentState
from commerce.services.stripe import intents
from commerce.services.stripe.client import Data, call, from_stripe, list_all


@dataclass(frozen=True)
class Share:
    id: str
    amount: Decimal
    status: str  # Stripe's: paid, open or canceled.

    @property
    def is_intent(self) -> bool:
        return not self.id.startswith("in_")


class Settlement:
    def __init__(self, api: Any, invoice_id: str) -> None:
        self.api = api
        # Read the invoice first: if it is paid, the list that is read next is complete.
        self.invoice = invoice = call(api.invoices.retrieve, invoice_id)
        self.entries = list(list_all(api.invoice_payments.list, invoice=invoice_id))
        self.own_total = invoice["total"] - (invoice.get("pre_payment_credit_notes_amount") or 0)
        self.shares = [each for each in self._shares() if each.amount]

    @property
    def balance(self) -> Decimal:
        if self.invoice["status"] in ("paid", "void"):
            return Decimal(0)
        paid = sum(each.amount for each in self.shares if each.status == "paid")
        return max(self._major(self.own_total) - paid, Decimal(0))

    def payments(self) -> list[PaymentState]:
        """The payments that succeeded, and bank debits that are still processing."""
        found = []
        for share in self.shares:
            if not share.is_intent:
                found.append(self._without_intent(share))
            elif share.status != "canceled":
                intent = intents.read(self.api, share.id)
                if share.status == "paid" or intent["status"] == "processing":
                    found.append(self.share_of(intents.state(self.api, intent)))
        return found

    def find(self, payment_id: str) -> PaymentState | None:
        """Find a payment that has no intent."""
        return next((self._without_intent(s) for s in self.shares if s.id == payment_id), None)

    def share_of(self, state: PaymentState) -> PaymentState:
        """Limit a payment to its share. Refunds and chargebacks come out of that share first."""
        share = next((each.amount for each in self.shares if each.id == state.id), state.amount)
        sums = {name: getattr(state, name) for name in ("amount", "refunded", "charged_back")}
        return state.model_copy(
            update={name: min(amount, share) for name, amount in sums.items() if amount}
        )

    def _shares(self) -> list[Share]:
        invoice_id, due = self.invoice["id"], self.invoice["amount_due"]
        earlier_debt = max(due - self.own_total, 0)
        paid = 0

        def share(payment_id: str, amount: int, status: str) -> Share:
            """The earlier debt is paid first, so the order is paid only when its invoice is."""
            counted = min(paid + amount, due) - max(paid, earlier_debt)
            return Share(payment_id, self._major(max(counted, 0)), status)

        shares = []
        for entry in sorted(self.entries, key=_when_paid):
            intent_id = _intent_id(entry)
            if entry["status"] == "paid":
                payment_id = intent_id or f"{invoice_id}-{entry['id']}"
                shares.append(share(payment_id, entry["amount_paid"], "paid"))
                paid += entry["amount_paid"]
            elif intent_id:
                shares.append(share(intent_id, entry["amount_requested"], entry["status"]))
        if self.invoice["status"] == "paid":
            shares.append(share(f"{invoice_id}-outside", due - paid, "paid"))
            # The customer's credit counts only now, since voiding an invoice gives it back.
            shares.append(Share(invoice_id, self._major(max(self.own_total - due, 0)), "paid"))
        return shares

    def _without_intent(self, share: Share) -> PaymentState:
        paid = {"status": "succeeded", "currency": self.invoice["currency"], "refunded": 0}
        return PaymentState.read(paid | {"id": share.id, "amount": share.amount})

    def _major(self, units: int) -> Decimal:
        return from_stripe(units, self.invoice["currency"])


def is_being_paid(api: Any, invoice_id: str) -> bool:
    waiting = map(
        _intent_id, list_all(api.invoice_payments.list, invoice=invoice_id, status="open")
    )
    statuses = (intents.read(api, each)["status"] for each in waiting if each)
    return any(status in ("processing", "succeeded") for status in statuses)


def _intent_id(entry: Data) -> str:
    return entry["payment"].get("payment_intent") or ""


def _when_paid(entry: Data) -> tuple[bool, int, str]:
    paid_at = (entry.get("status_transitions") or {}).get("paid_at") or 0
    return entry["status"] != "paid", paid_at, entry["id"]
