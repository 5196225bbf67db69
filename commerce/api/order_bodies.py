"""What the operations on orders take and return."""

import json
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from commerce import models
from commerce.api import fields
from commerce.api.fields import NewLine, Several
from commerce.api.ledger import KeyedRoutes
from commerce.models.orders import Terms
from commerce.models.payments import PaymentStatus
from commerce.records.order_shapes import Currency, OrderRecord
from sweeps.api.bodies import LAX, Body, NewName, NewRecord, Reply
from sweeps.api.gate import Request
from sweeps.api.routes import Json
from sweeps.problems import Invalid
from sweeps.records.fields import Amount, Deadline, Label, Metadata, Name, Text, Time

LONGEST_METADATA = 100_000

Positive = Annotated[Amount, Field(gt=0)]
_ENDED = (PaymentStatus.FAILED, PaymentStatus.CANCELLED)


class Order(OrderRecord, Reply):
    pass


class Receipt(Order):
    """The order, after something was reported about it."""

    refund_due: Amount = Field(description="Money that the order holds and has no claim to.")
    notice: str = Field(description="For people: what was recorded, and where the order stands.")


class OrderRoutes(KeyedRoutes[models.Order]):
    def dump(self, request: Request, row: models.Order) -> Json:
        order = super().dump(request, row)
        fields.hide_unissued_codes(order["lines"])
        return order


class PaymentReport(Body):
    EXAMPLE = {"ref": "p-1", "status": "succeeded", "amount": "40.00", "provider_ref": "pi_1"}

    ref: Name
    status: Annotated[PaymentStatus, LAX]
    amount: Amount
    currency: Currency | None = Field(None, description="If given, it must be the order's.")
    refunded: Amount = Field(Decimal(0), description="In all, so far.")
    at: Time | None = Field(None, description="When the gateway says it got this status.")
    provider_ref: Label = Field("", description="Its id at the gateway, by which it is looked up.")
    capture_before: Deadline | None = None
    disputed: bool = False

    def known(self, request: Request, order: models.Order, path: str = "") -> models.Payment | None:
        """One payment at the gateway is one here, by whatever ref it was first reported."""
        theirs = models.Payment.objects.filter(workspace=request.workspace)
        if (same := theirs.filter(ref=self.ref).first()) or not self.provider_ref:
            return same
        same = theirs.filter(provider_ref=self.provider_ref).select_related("order").first()
        if same and same.order != order:
            raise Invalid(f"{path}provider_ref", f"is a payment of order {same.order.ref!r}")
        return same

    def row(self, request: Request, order: models.Order, path: str = "") -> models.Payment:
        if self.currency not in (None, order.currency):
            raise Invalid(f"{path}currency", f"the order is in {order.currency}")
        if self.refunded > self.amount:
            raise Invalid(f"{path}refunded", "is more than the amount")
        known, now = self.known(request, order, path), request.context.now
        # Undated, an authorization is not known to be newer than the payment's failure.
        is_stale = known and self.status == PaymentStatus.AUTHORIZED and known.status in _ENDED
        return models.Payment(
            workspace=request.workspace,
            order=order,
            ref=known.ref if known else self.ref,
            status=self.status,
            amount=fields.minor(f"{path}amount", self.amount, order.currency),
            refunded=fields.minor(f"{path}refunded", self.refunded, order.currency),
            at=min(self.at or (known.at if known and is_stale else now), now),
            provider_ref=self.provider_ref,
            capture_before=self.capture_before,
            disputed=self.disputed,
        )


class NewInstallment(Body):
    amount: Positive
    due_at: Time


class NewOrder(NewRecord):
    EXAMPLE = {
        "ref": "o-1",
        "currency": "USD",
        "total": "40.00",
        "pay_by": "2099-03-01T09:30:00Z",
        "lines": [{"sku": "MUG", "quantity": 2}],
    }
    TYPE = "order"

    ref: NewName
    status: Literal["initiated", "pending"] = Field(
        "initiated", description="While `initiated` and unpaid, it loses its stock in 30 minutes."
    )
    terms: Annotated[Terms, LAX] = Terms.PAY_NOW
    currency: Currency
    total: Amount = Field(description="In major units, as text.")
    deposit: Amount | None = None
    created_at: Time | None = None
    pay_by: Deadline | None = Field(
        None, description="With none, a `pending` order does not lapse."
    )
    customer: Text = ""
    metadata: Metadata = {}
    cart: Name | None = Field(None, description="The cart whose items and holds it takes over.")
    lines: Several[NewLine] = Field([], description="With a cart, what you expect that to have.")
    payments: Several[PaymentReport] = []
    billed: bool = Field(False, description="Have Accounting invoice it, or charge installments.")
    billing_account: Label = ""
    installments: Several[NewInstallment] = []

    def row(self, request: Request) -> models.Order:
        if self.deposit is not None and self.terms != Terms.DEPOSIT:
            raise Invalid("deposit", 'counts only with "terms": "deposit"')
        if self.installments and "billed" not in self.model_fields_set:
            raise Invalid("billed", "say whether Accounting is to charge the installments")
        if len(json.dumps(self.metadata, ensure_ascii=False)) > LONGEST_METADATA:
            raise Invalid("metadata", f"is over {LONGEST_METADATA:,} characters")
        if self.deposit and self.deposit > self.total:
            raise Invalid("deposit", f"{self.deposit} is more than the total of {self.total}")
        now, deposit = request.context.now, self.deposit
        same = ("ref", "status", "terms", "currency", "pay_by", "customer", "metadata")
        return models.Order(
            workspace=request.workspace,
            total=fields.minor("total", self.total, self.currency),
            deposit=None if deposit is None else fields.minor("deposit", deposit, self.currency),
            created_at=min(self.created_at or now, now),
            billed=self.billed,
            billing_account=self.billing_account,
            **{name: getattr(self, name) for name in same},
        )
