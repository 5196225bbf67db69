"""The record of an order, with its lines and payments, and the rules that it must meet."""

from decimal import Decimal
from typing import Annotated, Self

from babel.numbers import is_currency
from pydantic import AfterValidator, Field, model_validator

from commerce.models import Order
from commerce.models.holds import HoldStatus
from commerce.models.orders import OrderStatus, PaymentStatus, Terms
from commerce.records.holdings import MOST_LINES, HoldingRecord
from sweeps import money
from sweeps.records.fields import WORD, Amount, Deadline, Label, Metadata, Name, Shape, Text, Time


def _currency(text: str) -> str:
    code = text.strip().upper()
    if not is_currency(code):
        raise ValueError(f"{text[:20]!r} is not an ISO 4217 currency code, such as USD")
    return code


class PaymentRecord(Shape):
    ref: Name
    status: Annotated[PaymentStatus, WORD]
    amount: Amount
    refunded: Amount | None = None
    at: Time
    provider_ref: Label = ""

    @model_validator(mode="after")
    def _refund_fits(self) -> Self:
        if self.refunded and self.refunded > self.amount:
            raise ValueError(f"refunded ({self.refunded}) is more than the amount ({self.amount})")
        return self


class OrderRecord(Shape):
    ref: Name
    status: Annotated[OrderStatus, WORD]
    terms: Annotated[Terms, WORD]
    currency: Annotated[str, AfterValidator(_currency)]
    total: Amount
    deposit: Amount | None = None
    created_at: Time
    pay_by: Deadline | None = None
    customer: Text = ""
    metadata: Metadata = {}
    voided_at: Time | None = None
    voided_by: Text = ""
    void_reason: Text = ""
    lines: Annotated[list[HoldingRecord], Field(max_length=MOST_LINES)] = []
    payments: Annotated[list[PaymentRecord], Field(max_length=MOST_LINES)] = []

    def minor(self, amount: Decimal | None) -> int:
        return money.to_minor(amount or Decimal(0), self.currency)

    @model_validator(mode="after")
    def _amounts_fit(self) -> Self:
        amounts = {"total": self.total, "deposit": self.deposit}
        for index, payment in enumerate(self.payments):
            amounts[f"payments[{index}].amount"] = payment.amount
            amounts[f"payments[{index}].refunded"] = payment.refunded
        for name, amount in amounts.items():
            try:
                self.minor(amount)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if self.deposit and self.deposit > self.total:
            raise ValueError(f"deposit: {self.deposit} is more than the total of {self.total}")
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len({payment.ref for payment in self.payments}) != len(self.payments):
            raise ValueError("payments: two have the same ref")
        holding = any(line.hold == HoldStatus.ACTIVE for line in self.lines)
        if holding and self.status not in Order.UNFINISHED:
            raise ValueError(f"lines: an order that is {self.status} cannot have an active hold")
        return self
