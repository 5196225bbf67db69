"""The fields of an order's record and of its parts, and their validation."""

import json
import operator
import re
from decimal import Decimal
from typing import Annotated, Any, Self

from babel.numbers import is_currency
from pydantic import AfterValidator, Field, StrictBool, model_validator

from commerce.models import Order, Payment
from commerce.models.adjustments import AdjustmentKind, AdjustmentStatus
from commerce.models.bills import BillStatus
from commerce.models.holds import HoldStatus, LeaseStatus
from commerce.models.orders import Obligation, OrderStatus, Terms
from commerce.models.payments import Dispute, PaymentStatus
from commerce.records.holdings import HoldingRecord
from sweeps.toolkit.formats import Shape, fields
from sweeps.toolkit.text import money


def _currency(text: str) -> str:
    code = text.strip().upper()
    if not is_currency(code):
        raise ValueError(f"{text[:20]!r} is not an ISO 4217 currency code, such as USD")
    return code


def _fits_a_header(key: str) -> str:
    if not re.fullmatch(r"[!-~]*", key):
        raise ValueError("must be ASCII with no spaces, since it is sent as an HTTP header")
    return key


def metadata_excess(metadata: object) -> str:
    """Why the metadata is too long, or "" if it is not."""
    try:
        length = len(json.dumps(metadata, ensure_ascii=False, default=float))
    except RecursionError:
        return f"is nested more than {fields.DEEPEST_METADATA} levels deep"
    return (
        f"is over {fields.LONGEST_METADATA:,} characters"
        if length > fields.LONGEST_METADATA
        else ""
    )


Currency = Annotated[str, Field(examples=["USD"]), AfterValidator(_currency)]
Key = Annotated[fields.Label, AfterValidator(_fits_a_header)]
OptionalAmount = Annotated[fields.Amount, Field(exclude_if=operator.not_)]  # Zero is not exported.


class LineRecord(HoldingRecord):
    lease: Annotated[LeaseStatus, fields.WORD] | None = None
    lease_key: Key = ""
    obligation: Annotated[Obligation, fields.WORD] | None = None
    stale_at: fields.Time | None = None
    unstocked: fields.Flag = False  # It holds no stock, and its `sku` is only a label.

    @model_validator(mode="after")
    def _holds_nothing(self) -> Self:
        if self.unstocked and (self.codes or self.lease or self.hold == HoldStatus.ACTIVE):
            raise ValueError("unstocked: such a line has no codes, lease or active hold")
        return self


class PaymentRecord(Shape):
    ref: fields.Name
    status: Annotated[PaymentStatus, fields.WORD]
    amount: fields.Amount
    refunded: fields.Amount | None = None
    at: fields.Time
    provider_ref: fields.Label = ""
    capture_before: fields.Deadline | None = None
    disputed: StrictBool | None = None
    dispute: Annotated[Dispute, fields.WORD] | None = None
    dispute_ref: fields.Label = ""
    dispute_at: fields.Time | None = None
    charged_back: fields.Amount | None = None
    returned_at: fields.Time | None = None
    recovered: fields.Flag = False
    undated: fields.Flag = False
    repeated_at: fields.Time | None = None
    provider_id: fields.Label = ""
    provider_refunded: fields.Amount | None = None
    refunds_at: fields.Time | None = None
    total_at: fields.Time | None = None
    bounced_at: fields.Time | None = None
    read_at: fields.Time | None = None
    doubt: fields.Text = ""
    check_at: fields.Time | None = None
    recheck_at: fields.Time | None = None
    cancelling: fields.Flag = False

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for name in ("refunded", "charged_back"):
            if (part := getattr(self, name)) and part > self.amount:
                raise ValueError(f"{name} ({part}) is more than the amount ({self.amount})")
        if self.returned_at and self.status not in Payment.ENDED:
            raise ValueError(f"returned_at: a payment that is {self.status} has none")
        return self


class Restocked(Shape):
    sku: fields.Name
    quantity: fields.Quantity


class AdjustmentRecord(Shape):
    ref: fields.Name
    payment: fields.Name
    kind: Annotated[AdjustmentKind, fields.WORD] = AdjustmentKind.REFUND
    status: Annotated[AdjustmentStatus, fields.WORD] = AdjustmentStatus.IN_PROGRESS
    amount: Annotated[fields.Amount, Field(gt=0)]
    created_at: fields.Time
    ended_at: fields.Time | None = None
    outside: fields.Flag = False
    restock: fields.Children[Restocked] = []
    refunded_before: fields.Amount | None = None
    send_at: fields.Time | None = None
    key: Key = ""
    sent_at: fields.Time | None = None
    provider_ref: fields.Label = ""


class InvoiceRecord(Shape):
    amount: fields.Amount | None = None
    due_at: fields.Time | None = None
    status: Annotated[BillStatus, fields.WORD] = BillStatus.SCHEDULED
    retry_at: fields.Time | None = None
    approved: fields.Flag = False
    refusals: Annotated[fields.Count, Field(le=1000, exclude_if=operator.not_)] = 0
    key: Key = ""
    sent_at: fields.Time | None = None
    provider_ref: fields.Label = ""


class InstallmentRecord(InvoiceRecord):
    amount: Annotated[fields.Amount, Field(gt=0)]
    due_at: fields.Time


class OrderRecord(Shape):
    ref: fields.Name
    status: Annotated[OrderStatus, fields.WORD]
    terms: Annotated[Terms, fields.WORD]
    currency: Currency
    total: fields.Amount
    deposit: fields.Amount | None = None
    created_at: fields.Time
    pay_by: fields.Deadline | None = None
    customer: fields.Text = ""
    metadata: fields.Metadata = {}
    voided_at: fields.Time | None = None
    voided_by: fields.Text = ""
    void_reason: fields.Text = ""
    released_at: fields.Time | None = None
    unconfirmed: fields.Flag = False
    external: fields.Flag = False
    refunds_owed: fields.Amount | None = None
    written_off: OptionalAmount = Decimal(0)
    surplus_written_off: OptionalAmount = Decimal(0)
    waived: OptionalAmount = Decimal(0)
    cleared_at: fields.Time | None = None
    unsent_tries: Annotated[fields.Count, Field(exclude_if=operator.not_)] = 0
    fulfill_at: fields.Time | None = None
    fulfillment_key: Key = ""
    fulfillment_sent_at: fields.Time | None = None
    fulfilled_at: fields.Time | None = None
    billed: fields.Flag = False
    billing_account: fields.Label = ""
    balance: fields.Amount | None = None
    balance_at: fields.Time | None = None
    balance_due_at: fields.Time | None = None
    invoice: InvoiceRecord | None = None
    # A stored order can be past the limits on these lists, so `Orders.excess` checks them.
    installments: Annotated[list[InstallmentRecord], Field(exclude_if=operator.not_)] = []
    adjustments: Annotated[list[AdjustmentRecord], Field(exclude_if=operator.not_)] = []
    lines: list[LineRecord] = []
    payments: list[PaymentRecord] = []

    def minor(self, amount: Decimal | None) -> int:
        return money.to_minor(amount or Decimal(0), self.currency)

    def stored(self, part: Shape, *without: str) -> dict[str, Any]:
        """The fields of this record or one of its parts, with amounts in minor units."""
        return {
            name: self.minor(value) if isinstance(value, Decimal) else value
            for name, value in part
            if name not in without
        }

    @model_validator(mode="after")
    def _amounts_fit(self) -> Self:
        parts: dict[str, Shape | None] = {"": self, "invoice.": self.invoice}
        for name in ("payments", "adjustments", "installments"):
            parts |= {f"{name}[{index}].": each for index, each in enumerate(getattr(self, name))}
        for path, part in parts.items():
            for name, value in part or ():
                try:
                    if isinstance(value, Decimal):
                        self.minor(value)
                except ValueError as error:
                    raise ValueError(f"{path}{name}: {error}") from None
        if self.deposit and self.deposit > self.total:
            raise ValueError(f"deposit: {self.deposit} is more than the total of {self.total}")
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for name, parts in (("payments", self.payments), ("adjustments", self.adjustments)):
            if len({each.ref for each in parts}) != len(parts):
                raise ValueError(f"{name}: two have the same ref")
        if self.invoice and self.installments:
            raise ValueError("invoice: an order has an invoice or installments, not both")
        if self.released_at and self.status not in Order.UNFINISHED:
            raise ValueError(f"released_at: an order that is {self.status} has none")
        holding = any(line.hold == HoldStatus.ACTIVE for line in self.lines)
        if holding and self.status not in Order.UNFINISHED:
            raise ValueError(f"lines: an order that is {self.status} cannot have an active hold")
        return self
