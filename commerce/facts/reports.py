"""A report of a payment's or refund's state, from the API, a person, a file or the provider."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto


class Age(Enum):
    """Whether a report is older or newer than the stored state."""

    OLDER = auto()
    UNCLEAR = auto()
    NEWER = auto()


@dataclass(frozen=True, kw_only=True)
class Report:
    status: str
    reason: str = ""  # Why it failed.
    provider_ref: str = ""
    at: datetime | None = None  # When it got this status, if the report says.
    read_at: datetime | None = None  # When we asked. Set only on the provider's own answers.

    def age(self, since: datetime | None, confirmed_at: datetime | None = None) -> Age:
        """Compare with a state that began at `since`, and was last confirmed at `confirmed_at`."""
        latest = max(filter(None, (since, confirmed_at)), default=None)
        if self.read_at:  # The answer was true at some time after we asked, so is never OLDER.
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
    refunded: int | None = None  # The total. A shop's includes credits, and a provider's does not.
    refunding: bool = False  # The provider has a refund in progress.
    disputed: bool | None = None
    dispute: str | None = None  # More detailed than `disputed`, and wins if both are given.
    dispute_ref: str = ""
    dispute_at: datetime | None = None
    charged_back: int | None = None
