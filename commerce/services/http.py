"""The three services over their HTTP contracts, which docs/services.md sets out."""

import json
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

from commerce.services.messages import (
    Answer,
    InvoiceRequest,
    InvoiceState,
    LeaseRequest,
    LeaseState,
    NoSuchRoute,
    PaymentRequest,
    PaymentState,
    RefundRequest,
    RefundState,
    Request,
    Statement,
    StatementRequest,
)
from sweeps import Refused
from sweeps.toolkit.errors import BadAnswer
from sweeps.toolkit.http import Reply, Transport
from sweeps.toolkit.text import storable

A = TypeVar("A", bound=Answer)

NOT_NOW = (401, 403, 408, 409, 429)  # A wrong credential is no record's fault.
NO_ROUTE = (404, 405)
_NOBODY = {"workspace": "test", "order": "test"}


class Client:
    name: ClassVar[str]
    unavailable: ClassVar[Collection[int]] = (*NOT_NOW, *NO_ROUTE)

    def __init__(self, url: str, token: str = "", timeout: float = 10) -> None:
        self.url = urlsplit(url)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.transport = Transport(self.name, url, timeout)

    def post(
        self, path: str, body: str, key: str = "", *, answered: bool = True, optional: bool = False
    ) -> Reply:
        url = self.url._replace(path=self.url.path.rstrip("/") + path) if path else self.url
        headers = self.headers | ({"Idempotency-Key": key} if key else {})
        reply = self.transport.send("POST", url.geturl(), headers, body, success_has_body=answered)
        if optional and reply.status in (*NO_ROUTE, 501):
            raise NoSuchRoute(f"{self.name} does not offer {path}.")
        if reply.status in self.unavailable or reply.status >= 500:
            raise reply.unavailable(_detail(reply))
        if reply.status >= 400:
            refusal = NoSuchRoute if reply.status in NO_ROUTE else Refused
            raise refusal(f"{self.name} answered {reply.status}. {_detail(reply)}".strip())
        if reply.status >= 300:
            raise BadAnswer(f"{self.name} answered {reply.status}. Redirects are not followed.")
        return reply

    def find(self, shape: type[A], path: str, request: Request) -> A | None:
        data = _json(self.post(path, request.model_dump_json()))
        return None if data is None else shape.read(data)

    def ask(self, shape: type[A], path: str, request: Request, key: str = "") -> A:
        return shape.read(_json(self.post(path, request.model_dump_json(), key)))


class HttpAccounting(Client):
    name = "Accounting"

    def ping(self) -> str:
        nothing = {"provider_ref": "", "status": "pending", "account": ""}
        asked = PaymentRequest(
            ref=_made_up(), amount=Decimal(1), currency="USD", **_NOBODY, **nothing
        )
        if self.find_payment(asked) is not None:
            raise BadAnswer(f"{self.name} claims to know a payment that was made up for this test.")
        return "It was asked about a payment that does not exist, and said so."

    def find_payment(self, payment: PaymentRequest) -> PaymentState | None:
        return self.find(PaymentState, "/payments/find", payment)

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.ask(PaymentState, "/payments/capture", payment, key)

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.ask(PaymentState, "/payments/cancel", payment, key)

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.ask(PaymentState, "/payments/charge", payment, key)

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.ask(PaymentState, "/payments/confirm", payment, key)

    def refund(self, refund: RefundRequest, key: str) -> RefundState:
        return self.ask(RefundState, "/refunds/create", refund, key)

    def find_refund(self, refund: RefundRequest) -> RefundState | None:
        return self.find(RefundState, "/refunds/find", refund)

    def send_invoice(self, invoice: InvoiceRequest, key: str) -> InvoiceState:
        return self.ask(InvoiceState, "/invoices/create", invoice, key)

    def find_invoice(self, invoice: InvoiceRequest) -> InvoiceState | None:
        return self.find(InvoiceState, "/invoices/find", invoice)

    def void_invoice(self, invoice: InvoiceRequest, key: str) -> None:
        self.post("/invoices/void", invoice.model_dump_json(), key, answered=False, optional=True)

    def statement(self, order: StatementRequest) -> Statement:
        return self.ask(Statement, "/statement", order)


class HttpFulfillment(Client):
    name = "The fulfillment service"
    unavailable = NOT_NOW

    def ping(self) -> str:
        """Its contract has no harmless request, so this shows only that something listens."""
        reply = self.transport.send("OPTIONS", self.url.geturl(), self.headers, None)
        if reply.status in (401, 403, 500, 502, 503, 504):
            raise reply.unavailable(_detail(reply))
        return "It is reachable. Only an order can show that its path and token are right."

    def deliver(self, order: dict[str, Any], key: str) -> None:
        self.post("", json.dumps({"order": order}, sort_keys=True), key, answered=False)


class HttpSupplier(Client):
    name = "The supplier"

    def ping(self) -> str:
        self.release(LeaseRequest(supplier="test", sku="test", quantity=1, **_NOBODY), _made_up())
        return "It agreed to release a lease that never existed."

    def confirm(self, lease: LeaseRequest, key: str) -> LeaseState:
        return self.ask(LeaseState, "/leases/confirm", lease, key)

    def release(self, lease: LeaseRequest, key: str) -> None:
        self.post("/leases/release", lease.model_dump_json(), key, answered=False)


def _made_up() -> str:
    return f"test-{uuid4()}"


def _json(reply: Reply) -> Any:
    text = reply.text
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=Decimal)
    raise BadAnswer(f"{reply.service} answered with something that is not JSON: {_excerpt(text)!r}")


def _detail(reply: Reply) -> str:
    """The service's own words for an error, unless they are a page of markup."""
    text = reply.start[:10_000].decode(errors="replace")
    with suppress(ValueError, RecursionError, AttributeError):
        data = json.loads(text)
        text = str(data.get("error") or data.get("detail") or data.get("message") or text)
    return "" if text.lstrip().startswith("<") else _excerpt(text)


def _excerpt(text: str) -> str:
    return " ".join(storable(text, limit=200).split())
