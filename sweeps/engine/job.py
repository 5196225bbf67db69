"""What the steps of one pass in one run share."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine.locks import Lock
from sweeps.journal import exceptions
from sweeps.models import PassResult, Run

T = TypeVar("T")


class LaneId(NamedTuple):
    """A lane is one workspace's records of one connection. A pass may also have one per parent."""

    workspace_id: int | None
    parent: str = ""
    connection_id: int | None = None  # None for the default.


@dataclass(frozen=True)
class Tally:
    done: int = 0
    skipped: int = 0
    waiting: int = 0
    failed: int = 0
    released: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: n + getattr(other, name) for name, n in vars(self).items()})

    @property
    def tried(self) -> int:
        return self.done + self.waiting + self.failed


@dataclass(frozen=True)
class Pick:
    """A record that a person wants tried now.

    `on_outcome` gets its tally, or what stopped it, or None if the run ended before its turn.
    """

    workspace_id: int | None
    key: str
    on_outcome: Callable[[Tally | PassResult.Status | None], object] = lambda outcome: None


@dataclass(frozen=True)
class Job:
    pass_: Pass
    lock: Lock
    run: Run
    context: Context  # Its `now` is when the pass began. Records due later are not selected.
    limited: bool = True
    has_watchdog: bool = True  # Whether the watchdog ends the process if a try hangs.
    # What counts toward each workspace's limit so far. The passes of a phase share it.
    used: Counter[int | None] = field(default_factory=Counter)
    has_picks: bool = False  # A person chose the records, so no breaker holds them back.
    seconds_left: Callable[[], float] = lambda: float("inf")  # Of the run's time.

    @property
    def limit(self) -> int | None:
        return self.context.settings.limit if self.limited and not self.has_picks else None

    @property
    def workspace_limit(self) -> int | None:
        return self.context.settings.limit_per_workspace if self.limited else None

    def now(self) -> datetime:
        return max(self.context.now, timezone.now())

    def fresh_context(self) -> Context:
        return replace(self.context, now=self.now())

    def write(
        self, workspace_id: int | None, change: Callable[[Context], T], *, gives_way: bool = False
    ) -> T:
        """Commit `change` in one workspace, under the run's lock."""
        return self.lock.write(
            workspace_id, lambda: change(self.fresh_context()), gives_way=gives_way
        )

    def records(self, workspace_id: int | None, keys: Collection[str]) -> QuerySet[Any]:
        type_ = self.pass_.record_type
        return type_.within(type_.records(keys), workspace_id)

    def subject(self, kind: str, workspace_id: int | None, key: str) -> exceptions.Subject:
        label = self.pass_.record_type.label
        return exceptions.Subject(kind, workspace_id, self.pass_.full_name, label, key)
