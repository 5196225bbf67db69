"""Requests for calling the Stripe adapter directly."""

from decimal import Decimal

from django.utils import timezone

from commerce.services.messages import (
    InvoiceRequest,
    PaymentRequest,
    RefundRequest,
    StatementRequest,
)

ORDER = {"workspace": "acme", "order": "o1", "currency": "USD"}


def payment_of(provider_ref, **more):
    usual = {"ref": "p1", "status": "pending", "amount": Decimal(40), "account": "cus_1"}
    return PaymentRequest(provider_ref=provider_ref, **ORDER | usual | more)


def refund_of(payment, **more):
    usual = {"ref": "r1", "provider_ref": "", "kind": "refund", "amount": Decimal(10)}
    return RefundRequest(payment=payment, **ORDER | usual | more)


def invoice_for(customer, **more):
    usual = {"ref": "b1", "amount": Decimal(40), "customer": "Ada", "due_at": None}
    return InvoiceRequest(account=customer["id"], issued_at=timezone.now(), **ORDER | usual | more)


def statement_of(invoice):
    return StatementRequest(total=Decimal(40), invoice=invoice["id"], payments=[], **ORDER)
