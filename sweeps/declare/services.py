"""How a remote pass describes an outside service and its calls."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from django.db.models import Model

from sweeps.db.sql import M
from sweeps.declare.context import Context
from sweeps.outcomes import Later

M_contra = TypeVar("M_contra", bound=Model, contravariant=True)


@dataclass(frozen=True)
class Service:
    """An outside service. Passes that name the same service share its breaker.

    `at_least_once` is for a service with neither idempotency keys nor lookups, where a repeat does
    less harm than a loss: a call that got no answer is dropped, and prepared again.

    Each of the service's passes makes up to `concurrency` calls at once, in threads, and starts up
    to `rate` per second. Django admin can override both.
    """

    name: str
    _: KW_ONLY
    configured: Callable[[], bool] = lambda: True
    # An hour short of the day after which payment gateways may forget an idempotency key.
    remembers_keys_for: timedelta = timedelta(hours=23)
    at_least_once: bool = False
    concurrency: int = 1
    rate: int | None = None
    # Private. A call that may have arrived is cheap to look up, so calls go in large batches.
    is_easily_looked_up: bool = False
    is_shared: bool = True  # Private. If False, an outage is always one workspace's exception.


@dataclass(frozen=True)
class Call:
    """One request to a service. `request` and the answer must be JSON.

    Before sending a call, the engine stores it with its idempotency `key`, random by default. A
    `lookup` changes nothing at the service, so it is not stored and has no key. `sent_at` says that
    the key may have been used at that time, such as by the system the record was imported from.
    """

    step: str
    request: Any = None
    _: KW_ONLY
    key: str = ""
    sent_at: datetime | None = None
    lookup: bool = False
    repeat: bool = False  # Set by the engine: an earlier try may have arrived.
    # Set by the engine. Anything reported to us after this time may be newer than the answer.
    asked_at: datetime | None = None


Outcome: TypeAlias = Call | Later | None


class Steps(Protocol[M_contra]):
    """The body of a remote pass.

    The class may also define `look_up(call)`, which asks the service what became of a call whose
    outcome is unknown. It returns that call's answer, or None if the call never arrived.

    Three more steps are optional, and private. They run under the record's lock.
    `is_outdated(record, call)` says that an unanswered call should not be sent again unchanged,
    though its record is still due. `take_back(record, call)` undoes `prepare`, after a first try
    on which the service rejected our credential, or if the call was never sent.

    `note_unavailable(record, error, since, context)` is for a pass whose records' parents are
    independent receivers, such as webhook endpoints. Each parent then has a lane, with one call
    at a time. The engine makes its records wait, and this step decides what to report or give up.
    """

    def prepare(self, record: M_contra, context: Context, /) -> Outcome:
        """Under the record's lock, decide what to send."""

    def call(self, call: Call, /) -> Any:
        """Send the call and return the answer. This step must not use the database."""

    def settle(self, record: M_contra, call: Call, answer: Any, context: Context, /) -> Outcome:
        """Under the record's lock, apply the answer. Return a `Call` to take another step."""


class Answered(NamedTuple, Generic[M]):
    record: M
    call: Call
    answer: Any


class BatchSteps(Protocol[M]):
    """Private: like `Steps`, with one `prepare` and one `settle` for a batch of records.

    The records are locked and belong to one workspace. No two have the same parent (`Due.lock`),
    unless each parent has a lane.
    Both steps return an outcome per record, in order. If one raises, the batch is halved.
    A record that `prepare_all` returns a call for must stay due.
    """

    def prepare_all(self, records: Sequence[M], context: Context, /) -> Sequence[Outcome]: ...

    def call(self, call: Call, /) -> Any: ...

    def settle_all(
        self, batch: Sequence[Answered[M]], context: Context, /
    ) -> Sequence[Outcome]: ...
