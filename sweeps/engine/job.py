"""What the steps of one pass in one run share."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from django.db.models import Q, QuerySet
from django.utils import timezone

from sweeps import exceptions
from sweeps.context import Context
from sweeps.declarations import Pass
from sweeps.engine import selection
from sweeps.engine.locks import Lock
from sweeps.models import PassResult, Run
from sweeps.registry import follow
from sweeps.sql import among

T = TypeVar("T")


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
    """A record that a person wants tried now. `tell` hears how that went, or what forbade it."""

    workspace_id: int | None
    key: str
    tell: Callable[[Tally | PassResult.Status], object] = lambda outcome: None


@dataclass(frozen=True)
class Job:
    pass_: Pass
    lock: Lock
    run: Run
    context: Context  # Its `now` is when the pass began, and bounds what the pass selects.
    limited: bool = True
    watched: bool = True  # A try that hangs ends the process.
    # What counts toward each workspace's limit so far. The passes of a phase share it.
    used: Counter[int | None] = field(default_factory=Counter)

    @property
    def workspace_limit(self) -> int | None:
        return self.context.settings.limit_per_workspace if self.limited else None

    def fresh_context(self) -> Context:
        return replace(self.context, now=max(self.context.now, timezone.now()))

    def write(self, workspace_id: int | None, change: Callable[[Context], T]) -> T:
        """Commit `change` in one workspace, under the run's lock."""
        return self.lock.write(workspace_id, lambda: change(self.fresh_context()))

    def records(self, workspace_id: int | None, keys: Collection[str]) -> QuerySet[Any]:
        type_ = self.pass_.record_type
        return type_.within(type_.records(keys), workspace_id)

    def lock_records(
        self, workspace_id: int | None, keys: Collection[str], *, skip_locked: bool = True
    ) -> list[Any]:
        """Lock the rule's parent rows, then the records, and return the ids that are ours."""
        records = self.records(workspace_id, keys)
        if path := self.pass_.due.lock:
            parents = follow(records.model, path).related_model._base_manager
            ours = _lock(parents.filter(pk__in=records.values(path)), skip_locked)
            records = records.filter(among(path, ours) | Q(**{f"{path}__isnull": True}))
        return _lock(records, skip_locked)

    def still_due(self, pks: list[Any], context: Context) -> dict[str, str]:
        """Test the whole rule, and return the keys and names of the records that pass.

        It is a statement of its own because a locking statement sees other tables as they were
        before it took its locks.
        """
        due = selection.pending(self.pass_, context).filter(among("pk", pks))
        return self.pass_.record_type.refs(selection.oldest_first(self.pass_, due))

    def subject(self, kind: str, workspace_id: int | None, key: str) -> exceptions.Subject:
        label = self.pass_.record_type.label
        return exceptions.Subject(kind, workspace_id, self.pass_.full_name, label, key)


def _lock(rows: QuerySet[Any], skip_locked: bool) -> list[Any]:
    locking = rows.order_by("pk").select_for_update(skip_locked=skip_locked, of=("self",))
    return list(locking.values_list("pk", flat=True))
