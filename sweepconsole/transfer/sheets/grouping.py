"""Group the rows of each cart or order, wherever they are in the file."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from sweepconsole.transfer.sheets.cells import is_empty
from sweepconsole.transfer.sheets.columns import PAYMENTS
from sweepconsole.transfer.sheets.table import ByColumn
from sweeps.formats.base import Notes

Row = tuple[str, ByColumn]

_REPEATED = (
    "the same line is here with another payment, so it may be one line or two. "
    "Give that payment a row with no sku and quantity"
)


def grouped(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield the groups in the order of their first rows. Sorting is on disk, to bound memory."""
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE rows (record, row)")
        scratch.executemany("INSERT INTO rows VALUES (?, ?)", _identified(rows))
        ordered = scratch.execute(
            "SELECT min(rowid) OVER (PARTITION BY record), row FROM rows ORDER BY 1, rowid"
        )
        for _, group in groupby(ordered, key=lambda each: each[0]):
            yield [pickle.loads(row) for _, row in group]


def _identified(rows: Iterable[Row]) -> Iterator[tuple[str, bytes]]:
    workspace = ref = ""
    for row in rows:
        row_workspace, row_ref = value(row[1], "workspace"), value(row[1], "ref") or row[0]
        workspace, ref = row_workspace or (workspace if row_ref == ref else ""), row_ref
        yield ascii((workspace, ref)), pickle.dumps(row)


def value(cells: ByColumn, name: str) -> str:
    found = next((cell for column, cell in cells.items() if column.name == name), "")
    return "" if is_empty(found) else found.strip()


class Record:
    """A record built from its rows. Later rows may repeat the record's own fields, or omit them."""

    def __init__(self, errors: Notes) -> None:
        self.errors = errors
        self.own: dict[str, Any] = {}
        self.parts: dict[str, list[dict[str, Any]]] = {}
        self.rows: list[dict[str, dict[str, Any]]] = []

    def add(self, place: str, own: dict[str, Any], parts: dict[str, dict[str, Any]]) -> None:
        for name, given in own.items():
            if self.own.setdefault(name, given) != given and name != "ref":
                self.errors.add(place, f"{name}: differs from an earlier row with the same ref")
        for name, part in parts.items():
            if name in self.own:
                self.errors.add(place, f"{name}: is given both as JSON and in columns of its own")
            if name != PAYMENTS and self._may_be_a_repeat(name, parts):
                self.errors.add(place, _REPEATED)
            # Identical lines are separate lines, but identical payments are one payment.
            if part not in self.parts.setdefault(name, []) or name != PAYMENTS:
                self.parts[name].append(part)
        self.rows.append(parts)

    def _may_be_a_repeat(self, name: str, parts: dict[str, dict[str, Any]]) -> bool:
        """Whether the line may come from a join, which repeats each line once per payment."""
        return PAYMENTS in parts and any(
            row.get(name) == parts[name] and row.get(PAYMENTS, parts[PAYMENTS]) != parts[PAYMENTS]
            for row in self.rows
        )
