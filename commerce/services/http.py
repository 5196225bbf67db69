"""Adapters for the three services, over the HTTP contracts in docs/services.md."""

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

TRY_LATER = (401, 403, 408, 409, 429)  # A wrong credential must not fail the record.
NO_ROUTE = (404, 405)
_TEST_ORDER = {"workspace": "test", "order": "test"}


class Client:
    name: str
    unavailable: ClassVar[Collection[int]] = (*TRY_LATER, *NO_ROUTE)

    def __init__(
        self, url: str, token: str = "", timeout: float = 10, name: str = "", guarded: bool = False
    ) -> None:
        self.name, self.token = name or self.name, token
        self.url = urlsplit(url)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.transport = Transport(self.name, url, timeout, guarded=guarded)

    def post(
        self, path: str, body: str, key: str = "", *, has_body: bool = True, optional: bool = False
    ) -> Reply:
        url = self.url._replace(path=self.url.path.rstrip("/") + path) if path else self.url
        headers = self.headers | ({"Idempotency-Key": key} if key else {})
        reply = self.transport.send("POST", url.geturl(), headers, body, success_has_body=has_body)
        if optional and reply.status in (*NO_ROUTE, 501):
            raise NoSuchRoute(f"{self.name} does not offer {path}.")
        if reply.status in self.unavailable or reply.status >= 500:
            raise reply.unavailable(_detail(reply, self.token))
        if reply.status >= 400:
            refusal = NoSuchRoute if reply.status in NO_ROUTE else Refused
            raise refusal(
                f"{self.name} answered {reply.status}. {_detail(reply, self.token)}".strip()
            )
        if reply.status >= 300:
            raise BadAnswer(f"{self.name} answered {reply.status}. Redirects are not followed.")
        return reply

    def look_up(self, shape: type[A], path: str, request: Request) -> A | None:
        data = _json(self.post(path, request.model_dump_json()))
        return None if data is None else shape.read(data)

    def call(self, shape: type[A], path: str, request: Request, key: str = "") -> A:
        return shape.read(_json(self.post(path, request.model_dump_json(), key)))


class HttpAccounting(Client):
    name = "Accounting"

    def ping(self) -> str:
        blank = {"provider_ref": "", "status": "pending", "account": ""}
        payment = PaymentRequest(
            ref=_test_id(), amount=Decimal(1), currency="USD", **_TEST_ORDER, **blank
        )
        if self.find_payment(payment) is not None:
            raise BadAnswer(f"{self.name} claims to know a payment that was made up for this test.")
        return "It was asked about a payment that does not exist, and said so."

    def find_payment(self, payment: PaymentRequest) -> PaymentState | None:
        return self.look_up(PaymentState, "/payments/find", payment)

    def capture(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.call(PaymentState, "/payments/capture", payment, key)

    def cancel(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.call(PaymentState, "/payments/cancel", payment, key)

    def charge(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.call(PaymentState, "/payments/charge", payment, key)

    def confirm(self, payment: PaymentRequest, key: str) -> PaymentState:
        return self.call(PaymentState, "/payments/confirm", payment, key)

    def refund(self, refund: RefundRequest, key: str) -> RefundState:
        return self.call(RefundState, "/refunds/create", refund, key)

    def find_refund(self, refund: RefundRequest) -> RefundState | None:
        return self.look_up(RefundState, "/refunds/find", refund)

    def send_invoice(self, invoice: InvoiceRequest, key: str) -> InvoiceState:
        return self.call(InvoiceState, "/invoices/create", invoice, key)

    def find_invoice(self, invoice: InvoiceRequest) -> InvoiceState | None:
        return self.look_up(InvoiceState, "/invoices/find", invoice)

    def void_invoice(self, invoice: InvoiceRequest, key: str) -> None:
        self.post("/invoices/void", invoice.model_dump_json(), key, has_body=False, optional=True)

    def statement(self, order: StatementRequest) -> Statement:
        return self.call(Statement, "/statement", order)


class HttpFulfillment(Client):
    name = "The fulfillment service"
    unavailable = TRY_LATER

    def ping(self) -> str:
        """The contract has no harmless request, so this shows only that a server answers."""
        reply = self.transport.send("OPTIONS", self.url.geturl(), self.headers, None)
        if reply.status in (401, 403, 500, 502, 503, 504):
            raise reply.unavailable(_detail(reply, self.token))
        return "It is reachable. Only an order can show that its path and token are right."

    def deliver(self, order: dict[str, Any], key: str) -> None:
        self.post("", json.dumps({"order": order}, sort_keys=True), key, has_body=False)


class HttpSupplier(Client):
    name = "The supplier"

    def ping(self) -> str:
        self.release(
            LeaseRequest(supplier="test", sku="test", quantity=1, **_TEST_ORDER), _test_id()
        )
        return "It agreed to release a lease that never existed."

    def confirm(self, lease: LeaseRequest, key: str) -> LeaseState:
        return self.call(LeaseState, "/leases/confirm", lease, key)

    def release(self, lease: LeaseRequest, key: str) -> None:
        self.post("/leases/release", lease.model_dump_json(), key, has_body=False)


def _test_id() -> str:
    return f"test-{uuid4()}"


def _json(reply: Reply) -> Any:
    text = reply.text
    with suppress(ValueError, RecursionError, ArithmeticError):
        return json.loads(text, parse_float=Decimal)
    raise BadAnswer(f"{reply.service} answered with something that is not JSON: {_excerpt(text)!r}")


def _detail(reply: Reply, token: str) -> str:
    """The error message in a reply, or nothing if the reply is HTML."""
    text = reply.start[:10_000].decode(errors="replace")
    with suppress(ValueError, RecursionError, AttributeError):
        data = json.loads(text)
        text = str(data.get("error") or data.get("detail") or data.get("message") or text)
    text = text.replace(token, "[secret]") if token else text
    return "" if text.lstrip().startswith("<") else _excerpt(text)


def _excerpt(text: str) -> str:
    return " ".join(storable(text, limit=200).split())
