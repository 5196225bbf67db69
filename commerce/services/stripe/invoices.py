"""Invoices are sent for the buyer to pay, so Stripe never retries a charge that we also retry."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from commerce.services.messages import InvoiceRequest, InvoiceState, Statement, StatementRequest
from commerce.services.stripe.client import (
    Data,
    ask,
    customer_of,
    every,
    is_marked,
    mark,
    sum_of,
    to_stripe,
)
from commerce.services.stripe.settlement import Settlement, is_being_paid
from sweeps import Refused

DAYS_TO_PAY = 30  # For an order with no deadline of its own.
CLOCKS_DIFFER_BY = timedelta(minutes=1)


class Invoices:
    def __init__(self, api: Any) -> None:
        self.api = api

    def send(self, invoice: InvoiceRequest, key: str) -> InvoiceState:
        """Three requests, each under a key of its own, so a repeat carries on where it stopped."""
        whose = {"customer": customer_of(invoice.account), "currency": invoice.currency.lower()}
        amount = to_stripe(invoice.amount, invoice.currency)
        found = self._find(invoice) or ask(
            self.api.invoices.create,
            collection_method="send_invoice",
            auto_advance=False,
            pending_invoice_items_behavior="exclude",
            discounts="",  # Otherwise it inherits the customer's coupon.
            metadata=mark(invoice),
            **_deadline(invoice, key),
            **whose,
        )
        if found["status"] != "draft":
            return _state(found)
        if not found["subtotal"]:
            line = {
                "invoice": found["id"],
                "amount": amount,
                "description": f"Order {invoice.order}",
            }
            ask(self.api.invoice_items.create, key=f"{key}-line", **line, **whose)
        return _state(ask(self.api.invoices.send_invoice, found["id"], key=f"{key}-send"))

    def find(self, invoice: InvoiceRequest) -> InvoiceState | None:
        found = self._find(invoice)
        return None if found is None or found["status"] == "draft" else _state(found)

    def void(self, invoice: InvoiceRequest, key: str) -> None:
        """Refused if it is paid, or if a payment is on its way."""
        if invoice.provider_ref and not invoice.provider_ref.startswith("in_"):
            raise Refused(f"Invoice {invoice.provider_ref} is not Stripe's.")
        if (found := self._find(invoice)) is None:
            return  # It never arrived.
        is_ours = is_marked(found, invoice)
        if not (is_ours or _is_for(found, invoice)):
            raise Refused(f"Invoice {found['id']} is for another customer or amount.")
        # Nobody can pay a draft, and Stripe never sends one of ours by itself.
        if found["status"] == "void" or (is_ours and found["status"] == "draft"):
            return
        if found["status"] == "paid" or is_being_paid(self.api, found["id"]):
            raise Refused(f"Invoice {found['id']} is paid, or its payment is on its way.")
        ask(self.api.invoices.void_invoice, found["id"], key=key)

    def statement(self, order: StatementRequest) -> Statement:
        if not order.invoice:
            # Stripe keeps no balance for installments, so it follows from the payments.
            received = (
                each for each in order.payments if each.status in ("authorized", "succeeded")
            )
            balance = max(order.total - sum(each.amount for each in received), Decimal(0))
            return Statement(currency=order.currency, balance=balance)
        settlement = Settlement(self.api, order.invoice)
        return Statement.read(
            {
                "currency": settlement.invoice["currency"],
                "balance": settlement.balance,
                "payments": settlement.payments(),
            }
        )

    def _find(self, invoice: InvoiceRequest) -> Data | None:
        if invoice.provider_ref.startswith("in_"):
            return ask(self.api.invoices.retrieve, invoice.provider_ref)
        theirs = every(self.api.invoices.list, customer=customer_of(invoice.account))
        return next((each for each in theirs if is_marked(each, invoice)), None)


def _state(found: Data) -> InvoiceState:
    return InvoiceState.read(sum_of(found, "subtotal"))


def _is_for(found: Data, invoice: InvoiceRequest) -> bool:
    """An imported invoice has no mark of ours, and a wrong id names somebody else's."""
    return (
        invoice.account in ("", found["customer"])
        and found["currency"] == invoice.currency.lower()
        and to_stripe(invoice.amount, invoice.currency) in (found["subtotal"], found["total"])
    )


def _deadline(invoice: InvoiceRequest, key: str) -> dict[str, Any]:
    if invoice.due_at is None:
        return {"key": key, "days_until_due": DAYS_TO_PAY}
    if invoice.due_at > timezone.now() + CLOCKS_DIFFER_BY:
        return {"key": key, "due_date": int(invoice.due_at.timestamp())}
    # Stripe refuses a date in the past, and refuses a key that it has seen with the other terms.
    return {"key": f"{key}-late", "days_until_due": 1}
