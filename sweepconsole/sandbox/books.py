"""The three contracts, as a reference implementation. Every effect is written down as it happens.

Only its memory of idempotency keys keeps an effect from happening twice, as at a real provider.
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
    charges: list[Json] = field(default_factory=list)  # Each time that it was asked to take money.
    refunds: list[Json] = field(default_factory=list)
    invoices: list[Json] = field(default_factory=list)
    deliveries: list[Json] = field(default_factory=list)
    leases: dict[str, Json] = field(default_factory=dict)
    schedules: dict[str, list[Json]] = field(default_factory=dict)  # Installments, by order.

    def routes(self) -> dict[str, Callable[[Json, str], Any]]:
        return {
            "/accounting/payments/find": lambda asked, key: _find(self.payments, asked),
            "/accounting/payments/capture": self.capture,
            "/accounting/payments/cancel": self.cancel,
            "/accounting/payments/charge": self.charge,
            "/accounting/payments/confirm": self.confirm,
            "/accounting/refunds/create": self.refund,
            "/accounting/refunds/find": lambda asked, key: _find(self.refunds, asked),
            "/accounting/invoices/create": self.invoice,
            "/accounting/invoices/find": lambda asked, key: _find(self.invoices, asked),
            "/accounting/invoices/void": self.void_invoice,
            "/accounting/statement": self.statement,
            "/fulfillment": self.deliver,
            "/supplier/leases/confirm": self.lease,
            "/supplier/leases/release": self.release,
        }

    def pay(self, given: Json) -> Json:
        """What a buyer does at the gateway, behind the product's back."""
        if (payment := _find(self.payments, given)) is None:
            self.payments.append(payment := _entry("pay", given, status="succeeded", refunded="0"))
        elif payment["status"] == "cancelled":
            raise Refusal("The payment has been cancelled.")
        payment.update(given)
        return payment

    def pay_many(self, new: list[Json]) -> None:
        self.payments += [_entry("pay", each, status="succeeded", refunded="0") for each in new]

    def refund_by_hand(self, given: Json) -> Json:
        """What a shop's staff do in the provider's dashboard, behind the product's back."""
        payment = given | {"ref": given["payment"]}
        return self.refund(given | {"kind": "refund", "payment": payment}, key="")

    def bounce(self, given: Json) -> Json:
        """A refund that had succeeded comes back from the buyer's bank."""
        refund = _find(self.refunds, given)
        if refund is None or (refund["kind"], refund["status"]) != ("refund", "succeeded"):
            raise Refusal("No such refund has succeeded.")
        refund.update(status="failed", reason="The buyer's account has been closed.")
        if payment := _find(self.payments, given | {"ref": refund["payment"]}):
            payment["refunded"] = str(Decimal(payment["refunded"]) - Decimal(refund["amount"]))
        return refund

    def capture(self, asked: Json, key: str) -> Json:
        if (payment := _find(self.payments, asked)) is None:
            raise Refusal("There is no such payment.")
        if payment["status"] == "authorized":
            if part := asked.get("capture_amount"):
                payment.update(authorized=payment["amount"], amount=part)
            self._take(payment, key)
        return payment

    def cancel(self, asked: Json, key: str) -> Json:
        # Even an unknown payment is written down as cancelled, so that it cannot arrive later.
        payment = _find(self.payments, asked) or self.pay(_named(asked) | {"status": "pending"})
        if payment["status"] == "pending" or payment["status"] == asked["status"] == "authorized":
            payment.update(status="cancelled", needs_confirmation=False)
        return payment

    def charge(self, asked: Json, key: str) -> Json:
        if (known := _find(self.payments, asked)) and known["status"] == "cancelled":
            return known
        self.payments.append(payment := _entry("pay", asked, status="pending", refunded="0"))
        if asked["account"] == "declines":
            payment.update(status="failed", reason="The card was declined.")
        elif asked["account"] == "two-step":
            payment["needs_confirmation"] = True
        else:
            self._take(payment, key)
        return payment

    def confirm(self, asked: Json, key: str) -> Json:
        if (payment := _find(self.payments, asked)) is None:
            raise Refusal("There is no such payment.")
        if payment.get("needs_confirmation"):
            self._take(payment, key)
        return payment

    def refund(self, asked: Json, key: str) -> Json:
        payment = _find(self.payments, asked["payment"])
        if payment is None or payment["status"] != "succeeded":
            raise Refusal("No such payment has succeeded.")
        if asked["kind"] == "refund":
            refunded = Decimal(payment["refunded"]) + Decimal(asked["amount"])
            if refunded > Decimal(payment["amount"]):
                raise Refusal("That is more than is left of the payment.")
            payment["refunded"] = str(refunded)
        more = {"kind": asked["kind"], "payment": payment["ref"], "status": "succeeded"}
        self.refunds.append(_entry("ref", asked, **more, key=key))
        return self.refunds[-1]

    def invoice(self, asked: Json, key: str) -> Json:
        self.invoices.append(_entry("inv", asked, key=key))
        return self.invoices[-1]

    def void_invoice(self, asked: Json, key: str) -> Json:
        if (invoice := _find(self.invoices, asked)) is None:
            raise Refusal("There is no such invoice.")
        invoice["status"] = "void"
        return invoice

    def statement(self, asked: Json, key: str) -> Json:
        whose = asked["workspace"], asked["order"]
        theirs = [each for each in self.payments if (each["workspace"], each["order"]) == whose]
        paid = (each for each in theirs if each["status"] in ("authorized", "succeeded"))
        balance = Decimal(asked["total"]) - sum(Decimal(each["amount"]) for each in paid)
        void = (each for each in self.invoices if each.get("status") == "void")
        if any((each["workspace"], each["order"]) == whose for each in void):
            balance = Decimal(0)
        return {
            "currency": asked["currency"],
            "balance": str(max(balance, Decimal(0))),
            "payments": theirs,
            "installments": self.schedules.get(asked["order"]),
        }

    def deliver(self, asked: Json, key: str) -> Json:
        order = asked["order"]
        entry = {"workspace": order["workspace"], "order": order["ref"], "lines": order["lines"]}
        self.deliveries.append(entry | {"key": key, "at": datetime.now(UTC).isoformat()})
        return {}

    def lease(self, asked: Json, key: str) -> Json:
        if self.leases.setdefault(key, asked | {"status": "confirmed"})["status"] == "released":
            return {"status": "refused", "reason": "The lease has been released."}
        return {"status": self.leases[key]["status"]}

    def release(self, asked: Json, key: str) -> Json:
        self.leases[key] = asked | {"status": "released"}
        return {}

    def _take(self, payment: Json, key: str) -> None:
        payment.update(status="succeeded", needs_confirmation=False)
        self.charges.append(_named(payment) | {"key": key})


def _named(asked: Json) -> Json:
    return {name: asked[name] for name in ("workspace", "order", "ref", "amount", "currency")}


def _entry(prefix: str, asked: Json, **more: Any) -> Json:
    return {"id": f"{prefix}_{uuid4().hex[:12]}", **_named(asked), **more}


def _find(entries: list[Json], asked: Json) -> Json | None:
    name = asked["workspace"], asked["ref"]
    return next((each for each in entries if (each["workspace"], each["ref"]) == name), None)
