"""The fields of an order's record and of its parts, and their validation."""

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
from commerce.records.holdings import HoldingRecord, Several
from sweeps.toolkit.formats import (
    WORD,
    Amount,
    Children,
    Count,
    Deadline,
    Flag,
    Label,
    Metadata,
    Name,
    Quantity,
    Shape,
    Text,
    Time,
)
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


Currency = Annotated[str, Field(examples=["USD"]), AfterValidator(_currency)]
Key = Annotated[Label, AfterValidator(_fits_a_header)]
OptionalAmount = Annotated[Amount, Field(exclude_if=operator.not_)]  # Zero is not exported.


class LineRecord(HoldingRecord):
    lease: Annotated[LeaseStatus, WORD] | None = None
    lease_key: Key = ""
    obligation: Annotated[Obligation, WORD] | None = None
    stale_at: Time | None = None


class PaymentRecord(Shape):
    ref: Name
    status: Annotated[PaymentStatus, WORD]
    amount: Amount
    refunded: Amount | None = None
    at: Time
    provider_ref: Label = ""
    capture_before: Deadline | None = None
    disputed: StrictBool | None = None
    dispute: Annotated[Dispute, WORD] | None = None
    dispute_ref: Label = ""
    dispute_at: Time | None = None
    charged_back: Amount | None = None
    returned_at: Time | None = None
    undated: Flag = False
    repeated_at: Time | None = None
    provider_id: Label = ""
    provider_refunded: Amount | None = None
    refunds_at: Time | None = None
    total_at: Time | None = None
    bounced_at: Time | None = None
    read_at: Time | None = None
    doubt: Text = ""
    check_at: Time | None = None
    recheck_at: Time | None = None
    cancelling: Flag = False

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for name in ("refunded", "charged_back"):
            if (part := getattr(self, name)) and part > self.amount:
                raise ValueError(f"{name} ({part}) is more than the amount ({self.amount})")
        if self.returned_at and self.status not in Payment.ENDED:
            raise ValueError(f"returned_at: a payment that is {self.status} has none")
        return self


class Restocked(Shape):
    sku: Name
    quantity: Quantity


class AdjustmentRecord(Shape):
    ref: Name
    payment: Name
    kind: Annotated[AdjustmentKind, WORD] = AdjustmentKind.REFUND
    status: Annotated[AdjustmentStatus, WORD] = AdjustmentStatus.IN_PROGRESS
    amount: Annotated[Amount, Field(gt=0)]
    created_at: Time
    ended_at: Time | None = None
    outside: Flag = False
    restock: Children[Restocked] = []
    refunded_before: Amount | None = None
    send_at: Time | None = None
    key: Key = ""
    sent_at: Time | None = None
    provider_ref: Label = ""


class InvoiceRecord(Shape):
    amount: Amount | None = None
    due_at: Time | None = None
    status: Annotated[BillStatus, WORD] = BillStatus.SCHEDULED
    retry_at: Time | None = None
    approved: Flag = False
    refusals: Annotated[Count, Field(le=1000, exclude_if=operator.not_)] = 0
    key: Key = ""
    sent_at: Time | None = None
    provider_ref: Label = ""


class InstallmentRecord(InvoiceRecord):
    amount: Annotated[Amount, Field(gt=0)]
    due_at: Time


class OrderRecord(Shape):
    ref: Name
    status: Annotated[OrderStatus, WORD]
    terms: Annotated[Terms, WORD]
    currency: Currency
    total: Amount
    deposit: Amount | None = None
    created_at: Time
    pay_by: Deadline | None = None
    customer: Text = ""
    metadata: Metadata = {}
    voided_at: Time | None = None
    voided_by: Text = ""
    void_reason: Text = ""
    released_at: Time | None = None
    unconfirmed: Flag = False
    refunds_owed: Amount | None = None
    written_off: OptionalAmount = Decimal(0)
    surplus_written_off: OptionalAmount = Decimal(0)
    waived: OptionalAmount = Decimal(0)
    cleared_at: Time | None = None
    unsent_tries: Annotated[Count, Field(exclude_if=operator.not_)] = 0
    fulfill_at: Time | None = None
    fulfillment_key: Key = ""
    fulfillment_sent_at: Time | None = None
    fulfilled_at: Time | None = None
    billed: Flag = False
    billing_account: Label = ""
    balance: Amount | None = None
    balance_at: Time | None = None
    balance_due_at: Time | None = None
    invoice: InvoiceRecord | None = None
    installments: Children[InstallmentRecord] = []
    adjustments: Children[AdjustmentRecord] = []
    lines: Several[LineRecord] = []
    payments: Several[PaymentRecord] = []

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
                    self.minor(value if isinstance(value, Decimal) else None)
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
