"""The request bodies and replies of the operations on orders."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from commerce import actions, models
from commerce.actions.money.known_payments import KnownPayments
from commerce.api.holdings import NewLine
from commerce.facts import reports
from commerce.models.orders import Terms
from commerce.models.payments import Dispute
from commerce.records.holdings import Several
from commerce.records.order_shapes import Currency, OrderRecord, metadata_excess
from sweeps.toolkit.api import LAX, Body, NewName, NewRecord, Reply, Request
from sweeps.toolkit.errors import Invalid
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import money

Positive = Annotated[fields.Amount, Field(gt=0)]


class Receipt(OrderRecord, Reply):
    """The order, after something was reported about it."""

    refund_due: fields.Amount = Field(description="What the buyer is owed, less any write-off.")
    notice: str = Field(description="For people: what was recorded, and where the order stands.")


class PaymentReport(Body):
    EXAMPLE = {"ref": "p-1", "status": "succeeded", "amount": "40.00", "provider_ref": "pi_1"}

    ref: fields.Name
    status: Literal["pending", "uncertain", "authorized", "succeeded", "failed", "cancelled"]
    amount: fields.Amount
    currency: Currency | None = Field(None, description="If given, it must be the order's.")
    refunded: fields.Amount | None = Field(None, description="The total refunded so far.")
    at: fields.Time | None = Field(None, description="When the gateway says that this happened.")
    provider_ref: fields.Label = Field(
        "", description="The gateway's id, used to look the payment up."
    )
    capture_before: fields.Deadline | None = None
    disputed: bool | None = Field(None, description="True while in doubt or lost; false once won.")
    dispute: Annotated[Dispute, LAX] | None = Field(None, description="Overrides `disputed`.")
    dispute_ref: fields.Label = Field(
        "", description="The dispute's id, to tell two disputes apart."
    )
    charged_back: fields.Amount | None = Field(
        None, description="What lost disputes took, if not all."
    )

    def report(
        self, request: Request, order: models.Order, known: KnownPayments, path: str
    ) -> reports.PaymentReport:
        def minor(name: str) -> int | None:
            if (amount := getattr(self, name)) is not None and amount > self.amount:
                raise Invalid(f"{path}{name}", "is more than the amount")
            return None if amount is None else in_minor_units(path + name, amount, order.currency)

        if self.currency not in (None, order.currency):
            raise Invalid(f"{path}currency", f"the order is in {order.currency}")
        for other in known.counted_as(self.provider_ref):
            is_retry = (
                actions.duplicates.is_declined(other) and self.status not in models.Payment.ENDED
            )
            if other.order_id != order.pk and not is_retry:
                raise Invalid(f"{path}provider_ref", f"is a payment of order {other.order.ref!r}")
        copied = ("ref", "status", "provider_ref", "capture_before", "disputed", "dispute")
        return reports.PaymentReport(
            amount=in_minor_units(f"{path}amount", self.amount, order.currency),
            refunded=minor("refunded"),
            charged_back=minor("charged_back"),
            at=self.at and min(self.at, request.context.now),
            dispute_ref=self.dispute_ref,
            **{name: getattr(self, name) for name in copied},
        )


def payment_reports(
    bodies: Mapping[str, PaymentReport], request: Request, order: models.Order
) -> list[reports.PaymentReport]:
    """Validate the bodies. Each body's key is its path in the request, for error messages."""
    provider_refs = {body.provider_ref for body in bodies.values()}
    known = KnownPayments(order.workspace_id, provider_refs=provider_refs)
    return [body.report(request, order, known, path) for path, body in bodies.items()]


class NewInstallment(Body):
    amount: Positive
    due_at: fields.Time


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
        "initiated",
        description="An unpaid `initiated` order keeps its stock until `pay_by`, or for 30 minutes "
        "if it has no `pay_by`.",
    )
    terms: Annotated[Terms, LAX] = Terms.PAY_NOW
    currency: Currency
    total: fields.Amount = Field(description="In major units, as text.")
    deposit: fields.Amount | None = None
    created_at: fields.Time | None = None
    pay_by: fields.Deadline | None = Field(
        None, description="Without it, `pending` orders never lapse."
    )
    customer: fields.Text = ""
    metadata: fields.Metadata = {}
    cart: fields.Name | None = Field(None, description="The cart to take the items and holds from.")
    lines: Several[NewLine] = Field([], description="With a cart: the items that you expect in it.")
    payments: Several[PaymentReport] = []
    billed: bool = Field(False, description="Have Accounting invoice it, or charge installments.")
    billing_account: fields.Label = ""
    installments: Several[NewInstallment] = []

    def row(self, request: Request) -> models.Order:
        if self.deposit is not None and self.terms != Terms.DEPOSIT:
            raise Invalid("deposit", 'counts only with "terms": "deposit"')
        if self.installments and "billed" not in self.model_fields_set:
            raise Invalid("billed", "say whether Accounting is to charge the installments")
        if excess := metadata_excess(self.metadata):
            raise Invalid("metadata", excess)
        if self.deposit and self.deposit > self.total:
            raise Invalid("deposit", f"{self.deposit} is more than the total of {self.total}")
        now, deposit = request.context.now, self.deposit
        copied = ("ref", "status", "terms", "currency", "pay_by", "customer", "metadata")
        return models.Order(
            workspace=request.workspace,
            total=in_minor_units("total", self.total, self.currency),
            deposit=None if deposit is None else in_minor_units("deposit", deposit, self.currency),
            created_at=min(self.created_at or now, now),
            billed=self.billed,
            billing_account=self.billing_account,
            **{name: getattr(self, name) for name in copied},
        )


def in_minor_units(field: str, amount: Decimal, currency: str) -> int:
    try:
        return money.to_minor(amount, currency)
    except ValueError as error:
        raise Invalid(field, str(error)) from None
