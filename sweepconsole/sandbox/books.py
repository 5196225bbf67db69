"""The reference implementation of the three services' contracts, which records every effect.

As at a real provider, only the server's memory of idempotency keys prevents a duplicate effect.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import uuid4

Json = dict[str, Any]


class Refusal(Exception):
    """Answered with 422."""


@dataclass
class Books:
    payments: list[Json] = field(default_factory=list)
    charges: list[Json] = field(default_factory=list)  # One for each time money was taken.
    refunds: list[Json] = field(default_factory=list)
    invoices: list[Json] = field(default_factory=list)
    deliveries: list[Json] = field(default_factory=list)
    leases: dict[str, Json] = field(default_factory=dict)
    schedules: dict[str, list[Json]] = field(default_factory=dict)  # Installments, by order.

    def routes(self) -> dict[str, Callable[[Json, str], Any]]:
        return {
            "/accounting/payments/find": lambda body, key: _find(self.payments, body),
            "/accounting/payments/capture": self.capture,
            "/accounting/payments/cancel": self.cancel,
            "/accounting/payments/charge": self.charge,
            "/accounting/payments/confirm": self.confirm,
            "/accounting/refunds/create": self.refund,
            "/accounting/refunds/find": lambda body, key: _find(self.refunds, body),
            "/accounting/invoices/create": self.invoice,
            "/accounting/invoices/find": lambda body, key: _find(self.invoices, body),
            "/accounting/invoices/void": self.void_invoice,
            "/accounting/statement": self.statement,
            "/fulfillment": self.deliver,
            "/supplier/leases/confirm": self.lease,
            "/supplier/leases/release": self.release,
        }

    def pay(self, given: Json) -> Json:
        """Simulate a buyer's payment at the gateway, without telling the product."""
        if (payment := _find(self.payments, given)) is None:
            self.payments.append(payment := _entry("pay", given, status="succeeded", refunded="0"))
        elif payment["status"] == "cancelled":
            raise Refusal("The payment has been cancelled.")
        if given.get("dispute") and not payment.get("dispute"):
            payment["disputed_at"] = _now()
        payment.update(given | {"created": _created(payment | given)})
        return payment

    def pay_many(self, new: list[Json]) -> None:
        self.payments += [_entry("pay", each, status="succeeded", refunded="0") for each in new]

    def refund_by_hand(self, given: Json) -> Json:
        """Simulate a refund from the provider's dashboard, without telling the product."""
        payment = given | {"ref": given["payment"]}
        return self.refund(given | {"kind": "refund", "payment": payment}, key="")

    def bounce(self, given: Json) -> Json:
        """Simulate the buyer's bank returning a refund that had succeeded."""
        refund = _find(self.refunds, given)
        if refund is None or (refund["kind"], refund["status"]) != ("refund", "succeeded"):
            raise Refusal("No such refund has succeeded.")
        refund.update(status="failed", reason="The buyer's account has been closed.")
        if payment := _find(self.payments, given | {"ref": refund["payment"]}):
            payment["refunded"] = str(Decimal(payment["refunded"]) - Decimal(refund["amount"]))
        return refund

    def capture(self, body: Json, key: str) -> Json:
        if (payment := _find(self.payments, body)) is None:
            raise Refusal("There is no such payment.")
        if payment["status"] == "authorized":
            if part := body.get("capture_amount"):
                payment.update(authorized=payment["amount"], amount=part)
            self._take(payment, key)
        return payment

    def cancel(self, body: Json, key: str) -> Json:
        # Record even an unknown payment as cancelled, so that it cannot succeed later.
        payment = _find(self.payments, body) or self.pay(_basics(body) | {"status": "pending"})
        if payment["status"] == "pending" or payment["status"] == body["status"] == "authorized":
            payment.update(status="cancelled", needs_confirmation=False)
        return payment

    def charge(self, body: Json, key: str) -> Json:
        if (known := _find(self.payments, body)) and known["status"] == "cancelled":
            return known
        self.payments.append(payment := _entry("pay", body, status="pending", refunded="0"))
        if body["account"] == "declines":
            payment.update(status="failed", reason="The card was declined.")
        elif body["account"] == "two-step":
            payment["needs_confirmation"] = True
        else:
            self._take(payment, key)
        return payment

    def confirm(self, body: Json, key: str) -> Json:
        if (payment := _find(self.payments, body)) is None:
            raise Refusal("There is no such payment.")
        if payment.get("needs_confirmation"):
            self._take(payment, key)
        return payment

    def refund(self, body: Json, key: str) -> Json:
        payment = _find(self.payments, body["payment"])
        if payment is None or payment["status"] != "succeeded":
            raise Refusal("No such payment has succeeded.")
        if body["kind"] == "refund":
            refunded = Decimal(payment["refunded"]) + Decimal(body["amount"])
            if refunded > Decimal(payment["amount"]):
                raise Refusal("That is more than is left of the payment.")
            payment.update(refunded=str(refunded), refunded_at=_created(body))
        more = {"kind": body["kind"], "payment": payment["ref"], "status": "succeeded"}
        self.refunds.append(_entry("ref", body, **more, key=key))
        return self.refunds[-1]

    def invoice(self, body: Json, key: str) -> Json:
        self.invoices.append(_entry("inv", body, key=key))
        return self.invoices[-1]

    def void_invoice(self, body: Json, key: str) -> Json:
        if (invoice := _find(self.invoices, body)) is None:
            raise Refusal("There is no such invoice.")
        invoice["status"] = "void"
        return invoice

    def statement(self, body: Json, key: str) -> Json:
        order = body["workspace"], body["order"]
        payments = [each for each in self.payments if (each["workspace"], each["order"]) == order]
        paid = (each for each in payments if each["status"] in ("authorized", "succeeded"))
        balance = Decimal(body["total"]) - sum(Decimal(each["amount"]) for each in paid)
        void = (each for each in self.invoices if each.get("status") == "void")
        if any((each["workspace"], each["order"]) == order for each in void):
            balance = Decimal(0)
        return {
            "currency": body["currency"],
            "balance": str(max(balance, Decimal(0))),
            "payments": payments,
            "installments": self.schedules.get(body["order"]),
        }

    def deliver(self, body: Json, key: str) -> Json:
        order = body["order"]
        entry = {"workspace": order["workspace"], "order": order["ref"], "lines": order["lines"]}
        self.deliveries.append(entry | {"key": key, "at": _now()})
        return {}

    def lease(self, body: Json, key: str) -> Json:
        if self.leases.setdefault(key, body | {"status": "confirmed"})["status"] == "released":
            return {"status": "refused", "reason": "The lease has been released."}
        return {"status": self.leases[key]["status"]}

    def release(self, body: Json, key: str) -> Json:
        self.leases[key] = body | {"status": "released"}
        return {}

    def _take(self, payment: Json, key: str) -> None:
        payment.update(status="succeeded", needs_confirmation=False)
        self.charges.append(_basics(payment) | {"key": key})


def _basics(body: Json) -> Json:
    return {name: body[name] for name in ("workspace", "order", "ref", "amount", "currency")}


def _entry(prefix: str, body: Json, **more: Any) -> Json:
    return {
        "id": f"{prefix}_{uuid4().hex[:12]}",
        **_basics(body),
        "created": _created(body),
        **more,
    }


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _created(body: Json) -> str:
    """A caller may date a payment or a refund in the past. A time with no offset is in UTC."""
    moment = datetime.fromisoformat(body.get("created") or _now())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


def _find(entries: list[Json], body: Json) -> Json | None:
    name = body["workspace"], body["ref"]
    return next((each for each in entries if (each["workspace"], each["ref"]) == name), None)
