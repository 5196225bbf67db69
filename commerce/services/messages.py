"""What is said to a service, and what it may answer. Amounts are decimals in major units."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from sweeps import Refused
from sweeps.toolkit.errors import BadAnswer
from sweeps.toolkit.formats import Amount, Label, Name
from sweeps.toolkit.text import storable

Reason = Annotated[str, AfterValidator(lambda text: storable(text, limit=300))]
Currency = Annotated[str, Field(max_length=3), AfterValidator(str.upper)]


class NoSuchRoute(Refused):
    """Refused for its address, which says nothing about an earlier try."""


class Request(BaseModel):
    model_config = ConfigDict(frozen=True)

    workspace: str
    order: str


class PaymentRequest(Request):
    ref: str
    provider_ref: str
    status: str  # As we last knew it.
    amount: Decimal
    currency: str
    account: str  # The order's `billing_account`.
    # In a capture, if less than `amount` is owed.
    capture_amount: Annotated[Decimal | None, Field(exclude_if=lambda value: value is None)] = None


class RefundRequest(Request):
    ref: str
    provider_ref: str
    kind: str
    amount: Decimal
    currency: str
    payment: PaymentRequest


class InvoiceRequest(Request):
    ref: str
    provider_ref: str = ""
    amount: Decimal
    currency: str
    account: str
    customer: str
    issued_at: datetime
    due_at: datetime | None


class StatementRequest(Request):
    total: Decimal
    currency: str
    invoice: str  # Its id at Accounting; empty for an order that is billed in installments.
    payments: Sequence[PaymentRequest]


class LeaseRequest(Request):
    supplier: str
    sku: str
    quantity: int


class Answer(BaseModel):
    """Fields that we do not know are ignored."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_left_out(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data

    @classmethod
    def read(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "The answer"
        got = "" if first["type"] == "missing" else f" (got {storable(str(first['input']), 60)!r})"
        raise BadAnswer(f"The service's answer is malformed. {field}: {first['msg']}{got}")


Priced: TypeAlias = PaymentRequest | RefundRequest | InvoiceRequest


class Sum(Answer):
    id: Name
    amount: Amount
    currency: Currency

    def amounts(self, asked: Priced) -> set[Decimal]:
        """Those that a request about this one may have named."""
        return {self.amount}

    def matching(self, asked: Priced) -> Self:
        if self.currency != asked.currency or asked.amount not in self.amounts(asked):
            raise BadAnswer(
                f"The service answered for {self.amount:f} {self.currency}, "
                f"but {asked.ref} is for {asked.amount:f} {asked.currency}."
            )
        return self


class PaymentState(Sum):
    """A total or a dispute that is left out is unknown, and stays as we have it."""

    status: Literal["pending", "authorized", "succeeded", "failed", "cancelled"]
    ref: Label = ""  # Ours. A statement gives it for the payments that came from us.
    authorized: Amount | None = None  # What it was for, if `amount` is the part that was captured.
    refunded: Amount | None = None  # In all, without credits.
    refunding: StrictBool = False  # A refund is on its way, and is not in `refunded` yet.
    reason: Reason = ""  # Why it failed.
    disputed: StrictBool | None = None  # `dispute` says more, and wins if both are given.
    dispute: Literal["inquiry", "open", "won", "lost"] | None = None
    dispute_ref: Label = ""  # The id of the latest dispute, which tells a second from the first.
    charged_back: Amount | None = None  # What lost disputes took. By default, all of it.
    capture_before: AwareDatetime | None = None
    needs_confirmation: StrictBool = False  # A charge that moves no money until it is confirmed.

    @model_validator(mode="after")
    def _refund_fits(self) -> Self:
        if self.refunded and self.refunded > self.amount:
            raise ValueError("more is refunded than was paid")
        return self

    def amounts(self, asked: Priced) -> set[Decimal]:
        """A capture may be for less than was authorized. Any other amount is another payment's."""
        if self.authorized is not None:
            return {self.amount, self.authorized}
        was_authorized = isinstance(asked, PaymentRequest) and asked.status == "authorized"
        is_partial = was_authorized and self.status == "succeeded" and self.amount < asked.amount
        return {asked.amount if is_partial else self.amount}


class RefundState(Sum):
    status: Literal["pending", "succeeded", "failed"]
    reason: Reason = ""


class InvoiceState(Sum):
    pass


class Installment(Answer):
    due_at: AwareDatetime
    amount: Annotated[Amount, Field(gt=0)]


class Statement(Answer):
    currency: Currency
    balance: Amount
    payments: Annotated[list[PaymentState], Field(max_length=1000)] = []
    installments: Annotated[list[Installment], Field(max_length=1000)] | None = None


class LeaseState(Answer):
    status: Literal["pending", "confirmed", "refused"]
    reason: Reason = ""


class Trace(Answer):
    """What a provider knows about the payment that one of its notices named."""

    aliases: list[Name] = []
    holds_money: StrictBool


class NoticePage(Answer):
    """One page of a provider's list of events."""

    notices: dict[Name, Name]  # Each event's id, and the id of its payment or invoice.
    after: Label = ""  # The event after which the next page starts, if there is one.
