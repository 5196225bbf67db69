"""A provider's export of payments: one of its rows, and the time that it covers."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal, Self

from babel.numbers import list_currencies
from pydantic import AfterValidator, model_validator

from sweeps.toolkit.formats import Shape, fields
from sweeps.toolkit.text import money

# The ids that can be a payment's `provider_ref`, the most exact first.
IDS = ("id", "payment_id", "session_id", "invoice_id")

_CURRENCIES = frozenset(list_currencies())


def _currency(text: str) -> str:
    if (code := text.strip().upper()) not in _CURRENCIES:
        raise ValueError(f"{text[:20]!r} is not an ISO 4217 currency code, such as USD")
    return code


class ProviderPayment(Shape):
    """One attempt to pay, in major units. What the export leaves out is not compared."""

    id: fields.Label = ""  # The row's own, such as Stripe's charge.
    payment_id: fields.Label = ""  # Shared by the attempts at one payment, like a PaymentIntent's.
    session_id: fields.Label = ""
    invoice_id: fields.Label = ""
    ref: fields.Label = ""  # Our own name for the payment, if the provider was told it.
    created_at: fields.Time
    status: Annotated[
        Literal["succeeded", "authorized", "pending", "failed", "cancelled"], fields.WORD
    ]
    captured: bool | None = None
    currency: Annotated[str, AfterValidator(_currency)]
    amount: fields.Amount
    refunded: fields.Amount | None = None
    refunded_at: fields.Time | None = None
    dispute: Annotated[Literal["none", "inquiry", "open", "won", "lost"], fields.WORD] | None = None
    dispute_at: fields.Time | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not self.key:
            raise ValueError("id: is empty, and so is payment_id")
        if self.minor(self.refunded) > self.minor(self.amount):
            raise ValueError(f"refunded ({self.refunded}) is more than the amount ({self.amount})")
        return self

    def minor(self, amount: Decimal | None) -> int:
        return money.to_minor(amount, self.currency) if amount else 0

    @property
    def key(self) -> str:
        return self.id or self.payment_id

    @property
    def ids(self) -> list[str]:
        return [each for name in IDS if (each := getattr(self, name))]

    @property
    def changed_at(self) -> datetime:
        return max(filter(None, (self.created_at, self.refunded_at, self.dispute_at)))

    @property
    def state(self) -> str:
        """Stripe shows an authorization as paid, and can show its release as a refund."""
        if self.status == "succeeded" and self.captured is False:
            return "cancelled" if self.refunded == self.amount else "authorized"
        return self.status

    @property
    def kept(self) -> int:
        """What was taken and not refunded, in minor units."""
        is_taken = self.state == "succeeded"
        return self.minor(self.amount) - self.minor(self.refunded) if is_taken else 0


@dataclass(frozen=True)
class Coverage:
    """An export has the payments made from `since` to `until`, as they stood at `as_of`."""

    since: datetime
    until: datetime
    as_of: datetime
