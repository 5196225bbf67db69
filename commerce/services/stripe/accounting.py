"""Refunds, credits and invoices at Stripe. What we create carries our ref in its metadata.

Invoices are sent for the buyer to pay, and installments are intents of our own, so Stripe never
retries a charge that we also retry.
"""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from commerce.services.messages import (
    InvoiceRequest,
    InvoiceState,
    RefundRequest,
    RefundState,
    Statement,
    StatementRequest,
)
from commerce.services.stripe.client import API, Data, ask, connect, customer_of, sum_of, to_stripe
from commerce.services.stripe.payments import OURS, Payments

DAYS_TO_PAY = 30  # For an order with no deadline of its own.

_REFUND_STATUSES = {"requires_action": "pending", "canceled": "failed"}


class StripeAccounting:
    def __init__(self, api_key: str, url: str = API, timeout: float = 10) -> None:
        self.api = connect(api_key, url, timeout)
        self.payments = payments = Payments(self.api)
        self.find_payment, self.trace = payments.find, payments.trace
        self.capture, self.cancel = payments.capture, payments.cancel
        self.charge, self.confirm = payments.charge, payments.confirm

    def ping(self) -> str:
        ask(self.api.payment_intents.list, limit=1)
        return "Stripe accepted the key, and lets it read payments."

    def refund(self, refund: RefundRequest, key: str) -> RefundState:
        amount, mark = to_stripe(refund.amount, refund.currency), {OURS: refund.ref}
        if refund.kind == "credit":
            credit = {"amount": -amount, "currency": refund.currency.lower(), "metadata": mark}
            create = self.api.customers.balance_transactions.create
            return _credit(ask(create, customer_of(refund.payment.account), key=key, **credit))
        intent = self.payments.intent_id(refund.payment)
        create = self.api.refunds.create
        return _refund(ask(create, key=key, payment_intent=intent, amount=amount, metadata=mark))

    def find_refund(self, refund: RefundRequest) -> RefundState | None:
        if refund.kind == "credit":
            listing = self.api.customers.balance_transactions.list
            credits = ask(listing, customer_of(refund.payment.account), limit=100)["data"]
            found = _ours(credits, refund.ref, refund.provider_ref)
            return _credit(found) if found else None
        refunds = self.payments.refunds(self.payments.intent_id(refund.payment))
        found = _ours(refunds, refund.ref, refund.provider_ref)
        return _refund(found) if found else None

    def send_invoice(self, invoice: InvoiceRequest, key: str) -> InvoiceState:
        """Three requests, each under a key of its own, so a repeat carries on where it stopped."""
        whose = {"customer": customer_of(invoice.account), "currency": invoice.currency.lower()}
        amount = to_stripe(invoice.amount, invoice.currency)
        draft = self._invoice(invoice) or ask(
            self.api.invoices.create,
            key=key,
            collection_method="send_invoice",
            auto_advance=False,
            pending_invoice_items_behavior="exclude",
            days_until_due=_days_until(invoice),
            metadata={OURS: invoice.ref, "workspace": invoice.workspace, "order": invoice.order},
            **whose,
        )
        if not draft["subtotal"]:
            line = {
                "invoice": draft["id"],
                "amount": amount,
                "description": f"Order {invoice.order}",
            }
            ask(self.api.invoice_items.create, key=f"{key}-line", **line, **whose)
        sent = ask(self.api.invoices.send_invoice, draft["id"], key=f"{key}-send")
        return InvoiceState.read(sum_of(sent, "subtotal"))

    def find_invoice(self, invoice: InvoiceRequest) -> InvoiceState | None:
        found = self._invoice(invoice)
        if found is None or found["status"] == "draft":
            return None
        return InvoiceState.read(sum_of(found, "subtotal"))

    def statement(self, order: StatementRequest) -> Statement:
        if not order.invoice:
            # Stripe keeps no balance for installments, so it follows from the payments.
            received = (
                each for each in order.payments if each.status in ("authorized", "succeeded")
            )
            balance = max(order.total - sum(each.amount for each in received), Decimal(0))
            return Statement(currency=order.currency, balance=balance)
        invoice = ask(self.api.invoices.retrieve, order.invoice)
        paid = ask(self.api.invoice_payments.list, invoice=order.invoice, status="paid", limit=100)
        intents = [each["payment"].get("payment_intent") for each in paid["data"]]
        remaining = sum_of(invoice, "amount_remaining")
        return Statement.read(
            {
                "currency": remaining["currency"],
                "balance": 0 if invoice["status"] == "void" else remaining["amount"],
                "payments": [self.payments.state(each) for each in intents if each],
            }
        )

    def _invoice(self, invoice: InvoiceRequest) -> Data | None:
        found = ask(self.api.invoices.list, customer=customer_of(invoice.account), limit=100)
        return _ours(found["data"], invoice.ref)


def _ours(objects: list[Data], ref: str, provider_ref: str = "") -> Data | None:
    for each in objects:
        if each["id"] == provider_ref or (each.get("metadata") or {}).get(OURS) == ref:
            return each
    return None


def _refund(found: Data) -> RefundState:
    status = _REFUND_STATUSES.get(found["status"], found["status"])
    return RefundState.read(
        sum_of(found) | {"status": status, "reason": found.get("failure_reason")}
    )


def _credit(found: Data) -> RefundState:
    credit: dict[str, Any] = sum_of(found)
    return RefundState.read(credit | {"amount": -credit["amount"], "status": "succeeded"})


def _days_until(invoice: InvoiceRequest) -> int:
    if invoice.due_at is None:
        return DAYS_TO_PAY
    return max((invoice.due_at - invoice.issued_at) // timedelta(days=1), 1)
