"""The requests that we send to services, and their answers. Amounts are in major units."""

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
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import storable

Reason = Annotated[str, AfterValidator(lambda text: storable(text, limit=300))]
Currency = Annotated[str, Field(max_length=3), AfterValidator(str.upper)]


class NoSuchRoute(Refused):
    """The service has no such route. An earlier try of the same call may still have worked."""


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
    # Set in a capture, if less than `amount` is owed.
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
    invoice: str  # The invoice's id at Accounting. Empty for an order billed in installments.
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
    id: fields.Name
    amount: fields.Amount
    currency: Currency

    def amounts(self, asked: Priced) -> set[Decimal]:
        """The amounts that a request may have had, if this answer is about the same object."""
        return {self.amount}

    def matching(self, asked: Priced) -> Self:
        """Return this answer, or raise `BadAnswer` if its money differs from the request's."""
        if self.currency != asked.currency or asked.amount not in self.amounts(asked):
            raise BadAnswer(
                f"The service answered for {self.amount:f} {self.currency}, "
                f"but {asked.ref} is for {asked.amount:f} {asked.currency}."
            )
        return self


class PaymentState(Sum):
    """An omitted total or dispute is unknown, so the stored value is kept."""

    status: Literal["pending", "authorized", "succeeded", "failed", "cancelled"]
    ref: fields.Label = ""  # Our ref. A statement gives it for the payments that we created.
    authorized: fields.Amount | None = None  # The full amount, if `amount` is a partial capture.
    refunded: fields.Amount | None = None  # The total so far, without credits.
    refunding: StrictBool = False  # A refund is on its way, and is not in `refunded` yet.
    reason: Reason = ""  # Why it failed.
    disputed: StrictBool | None = None  # `dispute` overrides this if both are given.
    dispute: Literal["inquiry", "open", "won", "lost"] | None = None
    dispute_ref: fields.Label = ""  # The latest dispute's id, to tell two disputes apart.
    charged_back: fields.Amount | None = (
        None  # What lost disputes took. By default, the whole amount.
    )
    capture_before: AwareDatetime | None = None
    needs_confirmation: StrictBool = False  # A charge that moves no money until it is confirmed.

    @model_validator(mode="after")
    def _refund_fits(self) -> Self:
        if self.refunded and self.refunded > self.amount:
            raise ValueError("more is refunded than was paid")
        return self

    def amounts(self, asked: Priced) -> set[Decimal]:
        """Allow a partial capture. Any other difference means that this is another payment."""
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
    amount: Annotated[fields.Amount, Field(gt=0)]


class Statement(Answer):
    currency: Currency
    balance: fields.Amount
    payments: list[PaymentState] = []
    installments: Annotated[list[Installment], Field(max_length=1000)] | None = None


class LeaseState(Answer):
    status: Literal["pending", "confirmed", "refused"]
    reason: Reason = ""


class Trace(Answer):
    """What a provider knows about the payment that one of its notices named."""

    aliases: list[fields.Name] = []
    holds_money: StrictBool


class NoticePage(Answer):
    """One page of a provider's list of events."""

    notices: dict[
        fields.Name, fields.Name
    ]  # Each event's id, and the id of its payment or invoice.
    after: fields.Label = ""  # The event after which the next page starts, if there is one.
