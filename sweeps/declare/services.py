"""How a remote pass describes an outside service and its calls."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Any, Protocol, TypeVar

from django.db.models import Model

from sweeps.declare.context import Context
from sweeps.outcomes import Later

M_contra = TypeVar("M_contra", bound=Model, contravariant=True)


@dataclass(frozen=True)
class Service:
    """An outside service. Passes that name the same one share its breaker.

    `at_least_once` is for one that can neither take a key nor be asked, and where a repeat does
    less harm than a loss: a call that got no answer is forgotten, and prepared afresh.

    Each of its passes has up to `concurrency` calls under way, in threads, and starts up to `rate`
    in a second. Both can be tuned in Django admin.
    """

    name: str
    _: KW_ONLY
    configured: Callable[[], bool] = lambda: True
    # An hour short of the day after which payment gateways may forget an idempotency key.
    remembers_keys_for: timedelta = timedelta(hours=23)
    at_least_once: bool = False
    concurrency: int = 1
    rate: int | None = None


@dataclass(frozen=True)
class Call:
    """One request to a service. `request` and the answer must be JSON.

    The engine stores the call, with `key` or a random one, before it is sent. A `lookup`
    changes nothing at the service, so it is not stored and has no key. `sent_at` says that the
    key may have been used before, such as by the system that the record was imported from.
    """

    step: str
    request: Any = None
    _: KW_ONLY
    key: str = ""
    sent_at: datetime | None = None
    lookup: bool = False
    repeat: bool = False  # Set by the engine: an earlier try may have arrived.
    # Set by the engine. The answer says nothing of what was reported to us after this.
    asked_at: datetime | None = None


class Steps(Protocol[M_contra]):
    """The body of a remote pass.

    It may also define `look_up(call)`, which asks the service what became of a call whose
    outcome is unknown, and returns that call's answer, or None if it never arrived.

    Two more steps are optional, and private. Both run under the record's lock.
    `is_outdated(record, call)` says that an unanswered call should not be sent again as it is,
    though its record is still due. `take_back(record, call)` undoes `prepare`, after a first try
    that was turned away.
    """

    def prepare(self, record: M_contra, context: Context, /) -> Call | Later | None:
        """Under the record's lock, decide what to send."""

    def call(self, call: Call, /) -> Any:
        """Send it and return the answer. The database is out of bounds."""

    def settle(
        self, record: M_contra, call: Call, answer: Any, context: Context, /
    ) -> Call | Later | None:
        """Under the record's lock, apply the answer. Return a `Call` to take another step."""
