"""The methods that a service's adapter must have.

A method that takes a `key` may be called again with the same key, and must act only once. A lookup
that finds nothing returns None. Any adapter may also have `ping()`, which the Settings page calls
to test it. Accounting may also have `void_invoice(invoice, key)`.
"""

from typing import Any, Protocol

from commerce.services.messages import (
    InvoiceRequest,
    InvoiceState,
    LeaseRequest,
    LeaseState,
    PaymentRequest,
    PaymentState,
    RefundRequest,
    RefundState,
    Statement,
    StatementRequest,
)


class Accounting(Protocol):
    def find_payment(self, payment: PaymentRequest) -> PaymentState | None: ...

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Returns the payment as it now stands, even if it was too late to capture."""

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Returns the payment as it now stands, even if it was too late to cancel.

        An authorization is cancelled only if `payment.status` shows that we know of it.
        """

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState: ...

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        """Called only after a charge that answered `needs_confirmation`."""

    def refund(self, refund: RefundRequest, key: str) -> RefundState: ...

    def find_refund(self, refund: RefundRequest) -> RefundState | None: ...

    def send_invoice(self, invoice: InvoiceRequest, key: str) -> InvoiceState: ...

    def find_invoice(self, invoice: InvoiceRequest) -> InvoiceState | None: ...

    def statement(self, order: StatementRequest) -> Statement: ...


class Fulfillment(Protocol):
    def deliver(self, order: dict[str, Any], key: str) -> None:
        """`order` is the order's record, as it is exported."""


class Supplier(Protocol):
    """A key identifies its lease forever: a released lease cannot be confirmed."""

    def confirm(self, lease: LeaseRequest, key: str) -> LeaseState: ...

    def release(self, lease: LeaseRequest, key: str) -> None: ...
