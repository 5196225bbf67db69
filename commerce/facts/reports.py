"""What somebody says about a payment or a refund, in the one form that every way in uses."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto


class Age(Enum):
    """A report's age beside what we already know."""

    OLDER = auto()
    UNCLEAR = auto()
    NEWER = auto()


@dataclass(frozen=True, kw_only=True)
class Report:
    status: str
    reason: str = ""  # Why it failed.
    provider_ref: str = ""
    at: datetime | None = None  # When it got this status, if the report says.
    read_at: datetime | None = None  # Set for the provider's own answer: when we asked.

    def age(self, since: datetime | None, confirmed_at: datetime | None = None) -> Age:
        """Compare it with a fact that arose at `since`, and that still held at `confirmed_at`."""
        latest = max(filter(None, (since, confirmed_at)), default=None)
        if self.read_at:  # An answer is from some moment after its question, so is never older.
            return Age.UNCLEAR if latest and self.read_at < latest else Age.NEWER
        if self.at is None:
            return Age.UNCLEAR
        if since and self.at < since:
            return Age.OLDER
        return Age.UNCLEAR if latest and self.at <= latest else Age.NEWER


@dataclass(frozen=True, kw_only=True)
class PaymentReport(Report):
    """None means that the report does not say. Amounts are in minor units."""

    ref: str
    amount: int
    capture_before: datetime | None = None
    refunded: int | None = None  # In all. A shop counts credits in it, and a provider does not.
    refunding: bool = False  # The provider has a refund on its way.
    disputed: bool | None = None
    dispute: str | None = None  # It says more than `disputed`, and wins if both are given.
    dispute_ref: str = ""
    dispute_at: datetime | None = None
    charged_back: int | None = None
