"""Write validated records in one transaction: all of them, or none if there is an error.

An import never calls a service or undoes a sweep's work. An existing record only moves forward,
through its domain's actions, and any other difference is reported as ignored.
"""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import Count, Sum
from django.utils import timezone

from sweepconsole.actors import IMPORTER
from sweepconsole.transfer import IMPORTABLE, scratch
from sweepconsole.transfer.differences import differences
from sweepconsole.transfer.spool import Spool
from sweepconsole.transfer.validation import Input
from sweepconsole.transfer.workspaces import WorkspaceRecord
from sweeps import Context
from sweeps.db import scope
from sweeps.db.retries import retry_transient
from sweeps.formats.base import Entry, Importable, Load, Notes, Outcome
from sweeps.formats.shapes import Shape
from sweeps.formats.sizes import LARGEST_BATCH, size_of
from sweeps.models import SweepException
from sweeps.text.escaping import storable

CHUNK = 500
MOST_BUFFERED = 5000


@dataclass
class Chunk:
    """Records of one type, workspace and file, no two with the same key."""

    type_name: str
    slug: str
    file: str
    entries: dict[Any, Entry[Any]] = field(default_factory=dict)
    before: dict[Any, Shape] = field(default_factory=dict)  # Stored records that differ.
    is_large: bool = False

    @property
    def type(self) -> Importable[Any, Any]:
        return IMPORTABLE[self.type_name]

    def stored(self, keys: Iterable[Any], load: Load) -> dict[Any, tuple[Any, Shape]]:
        records = [self.entries[key].record for key in keys]
        rows = self.type.find(records, load) if records else ()
        found = ((row, self.type.dump(row)) for row in rows)
        return {self.type.key(record): (row, record) for row, record in found}

    def split(self, load: Load) -> Iterator["Chunk"]:
        """Halve the chunk until its stored rows fit in memory, however small the records are."""
        entries = list(self.entries.items())
        rows = self.type.find([entry.record for _, entry in entries], load)
        if (
            len(entries) == 1
            or rows.aggregate(n=Sum(size_of(self.type), default=0))["n"] <= LARGEST_BATCH
        ):
            yield self
            return
        for half in (entries[: len(entries) // 2], entries[len(entries) // 2 :]):
            yield from replace(self, entries=dict(half), before={}, is_large=True).split(load)


@dataclass(frozen=True)
class Importer:
    update: bool = False
    observe: bool = False
    dry_run: bool = False
    by: str = ""  # The operating system's user.
    progress: Callable[[int], None] = lambda loaded: None
    before_commit: Callable[[Outcome], None] = lambda outcome: None  # Only if it is to be kept.

    def run(self, source: Input, remarks: Notes | None = None) -> Outcome:
        """`remarks` are those made while the input was read. The outcome's begin with them."""
        is_long = len(source) > CHUNK  # A short run ends sooner than a large database is copied.
        with scratch.database() if self.dry_run and is_long else nullcontext():
            # A deadlock with a running sweep just starts the import again.
            return retry_transient(lambda: self._transact(source, deepcopy(remarks or Notes())))

    @transaction.atomic
    def _transact(self, source: Input, remarks: Notes) -> Outcome:
        outcome = Outcome(
            remarks=remarks, ignored=Notes(remarks.most), live=source.workspaces.live()
        )
        context = Context(timezone.now(), actor=IMPORTER)
        workspaces = source.workspaces.create(
            outcome, lambda place: self._context_for(context, _file_of(place)), observe=self.observe
        )
        for entry in source.workspaces.entries:
            _list_ignored(entry, WorkspaceRecord.of(workspaces[entry.record.slug]), (), outcome)

        @contextmanager
        def loading(chunk: Chunk) -> Iterator[Load]:
            workspace, file_context = workspaces[chunk.slug], self._context_for(context, chunk.file)
            with scope.within(workspace.pk):
                yield Load(workspace, file_context, self.update, outcome)

        loaded: Spool[Chunk] = Spool()
        count = 0
        for chunk in _in_order(source, self.update):
            with loading(chunk) as load:
                for part in chunk.split(load):
                    _load(part, load)
                    loaded.append(part)
                    _collect_after(part)
            count += len(chunk.entries)
            self.progress(count)
        for chunk in () if outcome.errors.count else loaded:
            with loading(chunk) as load:
                _finish(chunk, load)
            _collect_after(chunk)
        with scope.all_workspaces():
            opened = SweepException.objects.open().filter(opened_at=context.now)
            outcome.opened.update(dict(opened.values_list("kind").annotate(n=Count("*"))))
        transaction.set_rollback(self.dry_run or outcome.errors.count > 0)
        if not transaction.get_rollback():
            self.before_commit(outcome)
        return outcome

    def _context_for(self, context: Context, file: str) -> Context:
        """Name only the record's own file in its events: other files may be other workspaces'."""
        by = f", imported by {self.by}" if self.by else ""
        return replace(context, reason=storable(f"From {file}{by}"))


def _collect_after(chunk: Chunk) -> None:
    """Rows and their children form reference cycles, and Python does not notice how large."""
    if chunk.is_large:
        gc.collect()


def _in_order(source: Input, update: bool) -> Iterator[Chunk]:
    if update:  # Other records may need what the `goes_first` records supply or free.
        return chain(_chunks(source, first=True), _chunks(source, first=False))
    return _chunks(source, first=None)


def _file_of(place: str) -> str:
    """The file name in `folder/file:line`. A workspace's members should not see the folder."""
    return place.rsplit(":", 1)[0].rpartition(os.sep)[2]


def _chunks(source: Input, first: bool | None) -> Iterator[Chunk]:
    """Chunk the records for which `goes_first` equals `first`, or all records if it is None."""
    for name, spool in source.entries.items():
        goes_first = IMPORTABLE[name].goes_first
        filling: dict[str, Chunk] = {}
        count = size = 0
        for (slug, entry), its_size in spool.sized():
            if first not in (None, goes_first(entry.record)):
                continue
            key, file = IMPORTABLE[name].key(entry.record), _file_of(entry.place)
            # A repeated key starts a new chunk, in which it is treated as an existing record.
            if (chunk := filling.get(slug)) and (
                key in chunk.entries or len(chunk.entries) == CHUNK or chunk.file != file
            ):
                yield filling.pop(slug)
            filling.setdefault(slug, Chunk(name, slug, file)).entries[key] = entry
            count, size = count + 1, size + its_size
            if count == MOST_BUFFERED or size > LARGEST_BATCH:
                yield from (replace(each, is_large=True) for each in filling.values())
                filling, count, size = {}, 0, 0
        yield from filling.values()


def _load(chunk: Chunk, load: Load) -> None:
    stored = chunk.stored(chunk.entries, load)
    rows = {key: row for key, (row, _) in stored.items()}
    completed = chunk.type.complete(list(chunk.entries.values()), rows, load)
    chunk.entries = dict(zip(chunk.entries, completed, strict=True))
    new = []
    for key, entry in chunk.entries.items():
        if key not in stored:
            new.append(entry)
            continue
        row, before = stored[key]
        if any(differences(entry.record, before)):
            chunk.before[key] = before
            chunk.type.advance(entry, row, load)
        else:
            load.outcome.counts[chunk.type_name, "unchanged"] += 1
    if new:
        chunk.type.create(new, load)
        load.outcome.counts[chunk.type_name, "created"] += len(new)


def _finish(chunk: Chunk, load: Load) -> None:
    chunk.type.finish(list(chunk.entries.values()), load)
    after = chunk.stored(chunk.before, load)
    for key, before in chunk.before.items():
        row, now = after[key]
        derived = chunk.type.derived(row)
        changed = any(path not in derived for path, _ in differences(now, before))
        load.outcome.counts[chunk.type_name, "updated" if changed else "unchanged"] += 1
        _list_ignored(chunk.entries[key], now, derived, load.outcome)


def _list_ignored(
    entry: Entry[Any], stored: Shape, derived: tuple[str, ...], outcome: Outcome
) -> None:
    for path, difference in differences(entry.record, stored):
        if path not in derived:
            outcome.ignored.add(entry.place, f"{path} {difference}")
