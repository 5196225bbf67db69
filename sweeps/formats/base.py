"""What a domain implements to make a type of record importable and exportable."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from django.db import transaction
from django.db.models import Model, QuerySet

from sweeps.db.sql import among
from sweeps.declare.context import Context
from sweeps.formats.shapes import Shape
from sweeps.models import Workspace
from sweeps.problems import Problem

S = TypeVar("S", bound=Shape)
M = TypeVar("M", bound=Model)

MOST_LISTED = 50


@dataclass
class Notes:
    """Messages about lines of the input. All are counted, but only the first `most` are kept.

    That is for each `kind`, so that a common message cannot crowd out a rare one.
    """

    most: int = MOST_LISTED
    first: list[str] = field(default_factory=list)
    kinds: Counter[str] = field(default_factory=Counter)

    @property
    def count(self) -> int:
        return self.kinds.total()

    @property
    def full(self) -> bool:
        return self.kinds[""] >= self.most

    def add(self, place: str, text: str, *, kind: str = "") -> None:
        self.kinds[kind] += 1
        if self.kinds[kind] <= self.most:
            self.first.append(f"{place}: {text}" if place else text)


@dataclass
class Outcome:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # By type and result.
    errors: Notes = field(default_factory=Notes)
    ignored: Notes = field(default_factory=Notes)
    remarks: Notes = field(default_factory=Notes)  # Imported, but perhaps not as intended.
    new_workspaces: list[str] = field(default_factory=list)
    observing: list[str] = field(default_factory=list)  # Those of the new ones that are.
    live: list[str] = field(default_factory=list)  # The workspaces that were live already.
    opened: Counter[str] = field(default_factory=Counter)  # Exceptions, by kind.


@dataclass(frozen=True)
class Entry(Generic[S]):
    place: str  # The file and line.
    record: S


@dataclass(frozen=True)
class Load:
    """The state of an import in one workspace."""

    workspace: Workspace
    context: Context
    update: bool
    outcome: Outcome

    def decline(self, place: str, type_name: str, why: str) -> None:
        """Leave a new record out, without failing the import."""
        self.outcome.ignored.add(place, f"not imported: {why}")
        self.outcome.counts[type_name, "created"] -= 1  # Undo the importer's count.

    @contextmanager
    def reporting_problems(self, place: str, field: str) -> Iterator[None]:
        """Roll back on a `Problem`, record it as that line's error, and let the import continue."""
        try:
            with transaction.atomic():
                yield
        except Problem as problem:
            self.outcome.errors.add(place, f"{field}: {problem}")


class Format(Generic[M]):
    """A type of record that can be exported."""

    name: ClassVar[str]
    model: type[M]
    shape: type[Shape]
    named_by: ClassVar[str] = "ref"  # The field that is unique within a workspace.
    children: ClassVar[tuple[str, ...]] = ()  # The relations that can make a record large.

    def rows(self) -> QuerySet[M]:
        """Every row, with the related rows that `dump` reads prefetched."""
        return self.model._default_manager.all()

    def dump(self, row: M) -> Shape:
        return self.shape.of(row)

    def exported(self, row: M, slug: str | None) -> dict[str, Any]:
        return {"type": self.name, "workspace": slug, **self.dump(row).as_json()}


class Importable(Format[M], Generic[M, S]):
    """A type that can also be imported. Importing a record that exists never undoes anything."""

    shape: type[S]

    @property
    def sorted_by(self) -> str:
        """The field that an export sorts by. It must be unique within a workspace."""
        return self.named_by

    def excess(self, record: dict[str, Any]) -> Iterator[str]:
        """The limits that a record's JSON is past. A stored one may be, and still moves whole."""
        return iter(())

    def derived(self, row: M) -> tuple[str, ...]:
        """Exported fields that derive from other records, so an import does not compare them."""
        return ()

    def goes_first(self, record: S) -> bool:
        """Whether an update loads this record first, as others may need what it adds or frees."""
        return False

    def key(self, record: S) -> Any:
        return getattr(record, self.named_by)

    def identity(self, record: S) -> Any:
        """What a file may have only once."""
        return self.key(record)

    def is_count(self, record: S) -> bool:
        """Whether an identical second record could mean twice as many."""
        return False

    def find(self, records: Sequence[S], load: Load) -> QuerySet[M]:
        """The stored rows that these records name, and possibly others."""
        named = among(self.named_by, map(self.key, records))
        return self.rows().filter(named, workspace=load.workspace)

    def complete(
        self, entries: Sequence[Entry[S]], stored: Mapping[Any, M], load: Load
    ) -> Sequence[Entry[S]]:
        """Fill in what depends on stored rows, before records are compared. `stored` is by key."""
        return entries

    def create(self, entries: Sequence[Entry[S]], load: Load) -> None:
        raise NotImplementedError

    def advance(self, entry: Entry[S], row: M, load: Load) -> None:
        """Apply a record to its stored row through the actions, as far as they allow."""

    def finish(self, entries: Sequence[Entry[S]], load: Load) -> None:
        """Called for every record again, once all types have been loaded."""


def pages(rows: QuerySet[M], by: str = "pk", size: int = 1000) -> Iterator[M]:
    """Stream a queryset by keyset, since server-side cursors break behind a connection pooler."""
    page = list(rows.order_by(by)[:size])
    yield from page
    while len(page) == size:
        page = list(rows.filter(**{f"{by}__gt": getattr(page[-1], by)}).order_by(by)[:size])
        yield from page
