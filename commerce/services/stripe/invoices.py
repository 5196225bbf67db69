"""Send, look up and void invoices at Stripe.

The buyer is asked to pay, and is not charged, so Stripe never retries a charge that we also retry.
"""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from commerce.services.messages import InvoiceRequest, InvoiceState, Statement, StatementRequest
from commerce.services.stripe import client
from commerce.services.stripe.client import Data, call, customer_of, list_all, to_stripe
from commerce.services.stripe.settlement import Settlement, is_being_paid
from sweeps import Refused

DAYS_TO_PAY = 30  # For an order with no deadline of its own.
CLOCK_SKEW = timedelta(minutes=1)


class Invoices:
    def __init__(self, api: Any) -> None:
        self.api = api

    def send(self, invoice: InvoiceRequest, key: str) -> InvoiceState:
        """Create, fill and send the invoice. Each step has its own key, so a retry resumes."""
        common = {"customer": customer_of(invoice.account), "currency": invoice.currency.lower()}
        amount = to_stripe(invoice.amount, invoice.currency)
        found = self._find(invoice) or call(
            self.api.invoices.create,
            collection_method="send_invoice",
            auto_advance=False,
            pending_invoice_items_behavior="exclude",
            discounts="",  # Otherwise it inherits the customer's coupon.
            metadata=client.mark(invoice),
            **_deadline(invoice, key),
            **common,
        )
        if found["status"] != "draft":
            return _state(found)
        if not found["subtotal"]:
            description = f"Order {invoice.order}"
            line = {"invoice": found["id"], "amount": amount, "description": description}
            call(self.api.invoice_items.create, key=f"{key}-line", **line, **common)
        return _state(call(self.api.invoices.send_invoice, found["id"], key=f"{key}-send"))

    def find(self, invoice: InvoiceRequest) -> InvoiceState | None:
        found = self._find(invoice)
        return None if found is None or found["status"] == "draft" else _state(found)

    def void(self, invoice: InvoiceRequest, key: str) -> None:
        """Raises `Refused` if the invoice is paid, or if its payment is in progress."""
        if invoice.provider_ref and not invoice.provider_ref.startswith("in_"):
            raise Refused(f"Invoice {invoice.provider_ref} is not Stripe's.")
        if (found := self._find(invoice)) is None:
            return  # Stripe never received the invoice.
        is_ours = client.is_marked(found, invoice)
        if not (is_ours or _matches(found, invoice)):
            raise Refused(f"Invoice {found['id']} is for another customer or amount.")
        # Nobody can pay a draft, and Stripe never sends one of ours by itself.
        if found["status"] == "void" or (is_ours and found["status"] == "draft"):
            return
        if found["status"] == "paid" or is_being_paid(self.api, found["id"]):
            raise Refused(f"Invoice {found['id']} is paid, or its payment is on its way.")
        call(self.api.invoices.void_invoice, found["id"], key=key)

    def statement(self, order: StatementRequest) -> Statement:
        if not order.invoice:
            # Stripe keeps no balance for installments, so compute it from the payments.
            counted = ("authorized", "succeeded")
            received = sum(each.amount for each in order.payments if each.status in counted)
            balance = max(order.total - received, Decimal(0))
            return Statement(currency=order.currency, balance=balance)
        settlement = Settlement(self.api, order.invoice)
        totals = {"currency": settlement.invoice["currency"], "balance": settlement.balance}
        return Statement.read(totals | {"payments": settlement.payments()})

    def _find(self, invoice: InvoiceRequest) -> Data | None:
        if invoice.provider_ref.startswith("in_"):
            return call(self.api.invoices.retrieve, invoice.provider_ref)
        invoices = list_all(self.api.invoices.list, customer=customer_of(invoice.account))
        return client.find_marked(invoices, invoice)


def _state(found: Data) -> InvoiceState:
    return InvoiceState.read(client.sum_fields(found, "subtotal"))


def _matches(found: Data, invoice: InvoiceRequest) -> bool:
    """Match an imported invoice, which lacks our metadata. A wrong id may be somebody else's."""
    return (
        invoice.account in ("", found["customer"])
        and found["currency"] == invoice.currency.lower()
        and to_stripe(invoice.amount, invoice.currency) in (found["subtotal"], found["total"])
    )


def _deadline(invoice: InvoiceRequest, key: str) -> dict[str, Any]:
    if invoice.due_at is None:
        return {"key": key, "days_until_due": DAYS_TO_PAY}
    if invoice.due_at > timezone.now() + CLOCK_SKEW:
        return {"key": key, "due_date": int(invoice.due_at.timestamp())}
    # Stripe refuses a due date in the past. Use a new key, since the parameters now differ.
    return {"key": f"{key}-late", "days_until_due": 1}
