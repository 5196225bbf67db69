"""Put the rows of each cart or order together again, wherever in the file they are."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sweepconsole.transfer.sheets.columns import PAYMENTS
from sweeps.records.formats import Notes


@dataclass
class Row:
    place: str
    own: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)  # Its line, and its payment.


def grouped(rows: Iterable[Row], errors: Notes) -> Iterator[tuple[str, dict[str, Any]]]:
    """In the order of their first rows. The sorting is done on disk, so memory stays flat."""
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE rows (record, row)")
        stored = ((_identity(row), pickle.dumps(row)) for row in rows)
        scratch.executemany("INSERT INTO rows VALUES (?, ?)", stored)
        ordered = scratch.execute(
            "SELECT min(rowid) OVER (PARTITION BY record), row FROM rows ORDER BY 1, rowid"
        )
        for _, theirs in groupby(ordered, key=lambda each: each[0]):
            yield _merge([pickle.loads(row) for _, row in theirs], errors)


def _identity(row: Row) -> str:
    return ascii((row.own.get("workspace"), row.own.get("ref", "").strip() or row.place))


def _merge(rows: list[Row], errors: Notes) -> tuple[str, dict[str, Any]]:
    """A later row may repeat the record's own values or leave them out, but not contradict them."""
    record: dict[str, Any] = {}
    parts: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        for name, value in row.own.items():
            if record.setdefault(name, value) != value and name != "ref":
                errors.add(row.place, f"{name}: differs from an earlier row with the same ref")
        for name, part in row.parts.items():
            # Two lines may be alike. A payment that is on each of its order's rows is one.
            if part not in parts.setdefault(name, []) or name != PAYMENTS:
                parts[name].append(part)
    for name in parts.keys() & record.keys():
        errors.add(rows[0].place, f"{name}: is given both as JSON and in columns of its own")
    return rows[0].place, record | parts
