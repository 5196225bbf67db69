"""One record's call to a service. Nothing here uses the database, so it can run in any thread."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from sweeps.declare.services import Call, Service
from sweeps.engine.job import LaneId
from sweeps.models import Connection, Operation
from sweeps.outcomes import GiveUp, Refused
from sweeps.text.errors import describe

LONGEST_QUEUE_SECONDS = 2.0

_ENCODER = DjangoJSONEncoder()


@dataclass(eq=False)
class Exchange:
    lane: LaneId
    key: str
    ref: str
    steps: Any  # An instance of the pass's class.
    call: Call
    operation: Operation | None = None  # None for a lookup.
    connection: Connection | None = None  # None for the default.
    number: int = 1  # How many calls the record has had in this run, with this one.
    can_resume: bool = True  # Whether nothing is lost if it is withdrawn unsent.
    is_resumed: bool = False  # It was stored earlier, so the pass may look it up first.
    is_repeat: bool = False  # An earlier try may have arrived.
    is_withdrawn: bool = False  # Since it was prepared, the record changed and no longer needs it.

    # What became of it. The times are monotonic.
    answer: Any = None
    is_refused: bool = False  # Then `answer` says why.
    is_dropped: bool = False  # It never arrived, and is no longer wanted.
    error: BaseException | None = None
    queued_at: float = 0
    started_at: float = float("inf")

    @property
    def has_asked(self) -> bool:
        """False if it ended with no call or lookup, and so says nothing about the service."""
        return self.started_at < float("inf")

    @property
    def is_stale(self) -> bool:
        """If it is still unsent, it should be prepared again, as its record may have changed."""
        return self.can_resume and time.monotonic() - self.queued_at > LONGEST_QUEUE_SECONDS

    def send(self, service: Service, wait_for_turn: Callable[[], None]) -> None:
        def ask(function: Callable[[Call], Any], call: Call) -> Any:
            wait_for_turn()
            self.started_at = min(self.started_at, time.monotonic())
            return as_json(function(call.through(self.connection)))

        if self.operation is None:
            self.answer = ask(self.steps.call, self.call)
            return
        look_up = getattr(self.steps, "look_up", None) if self.is_resumed else None
        if look_up and (found := ask(look_up, self.call)) is not None:
            self.answer = found
            return
        age = timezone.now() - self.operation.prepared_at
        if self.is_repeat and age >= service.remembers_keys_for:
            self._give_up_as_unknown(f"{service.name} may have forgotten its key")
        if self.is_withdrawn:
            if self.is_repeat and not look_up:
                self._give_up_as_unknown("the record has changed since")
            self.is_dropped = True
            return
        try:
            self.answer = ask(self.steps.call, replace(self.call, repeat=self.is_repeat))
        except Refused as refusal:
            self.answer, self.is_refused = describe(refusal), True

    def _give_up_as_unknown(self, because: str) -> NoReturn:
        raise GiveUp(
            f"The outcome of {self.call.step} (key {self.call.key}) is unknown, and {because}, "
            "so it is not sent again. Check at the service whether it took effect."
        )


def as_json(value: Any) -> Any:
    """Round-trip through JSON, so that a step sees the same value whether or not it was stored."""
    return json.loads(_ENCODER.encode(value))
