"""The outcomes of a pass for one record. A pass that returns None means "done"."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils.timezone import is_naive


@dataclass(frozen=True)
class Later:
    """Returned to commit, and to wait until `until` without spending an attempt."""

    until: datetime
    why: str

    def __post_init__(self) -> None:
        if not isinstance(self.until, datetime) or is_naive(self.until):
            raise TypeError("Later needs a time with a zone, such as context.now plus a delay.")


class GiveUp(Exception):
    """Raised to roll back and park the record at once, because trying again cannot help."""


class Unavailable(Exception):
    """Raised to roll back when the outside service fails. The record spends no attempt.

    Set `outage` if the pass can tell. True opens the breaker at once. False closes the breaker: the
    service is up, and has only postponed this record.
    """

    def __init__(
        self, message: str = "", *, retry_after: timedelta | None = None, outage: bool | None = None
    ) -> None:
        super().__init__(message)
        self.outage = outage
        self.retry_after = retry_after


class CredentialRejected(Unavailable):
    """The service did not accept our credential, so it certainly did not act on this try."""


class Refused(Exception):
    """Raised by a remote `call` when the service definitely did not act.

    The record spends an attempt. Only a refusal gives its next call a new idempotency key.
    """


class BadAnswer(Exception):
    """The service's answer cannot be trusted, so it is not applied."""
