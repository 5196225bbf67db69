"""Hold an export, and the payments that its rows have matched, in a temporary file."""

import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Self

from commerce.facts.exports import ProviderPayment
from sweeps.toolkit.errors import Problem

# Of several attempts at one payment, the one that got furthest stands for it.
_FURTHEST_FIRST = ("succeeded", "authorized", "pending", "cancelled", "failed")

_TABLES = """
CREATE TABLE rows (key TEXT PRIMARY KEY, rank INTEGER, row TEXT);
CREATE TABLE matched (payment INTEGER PRIMARY KEY);
"""


class Spool:
    def __init__(self) -> None:
        self._file = sqlite3.connect("")  # SQLite deletes the file when it is closed.
        self._file.executescript(_TABLES)
        self.repeated = 0
        self.made_from: datetime | None = None
        self.made_until: datetime | None = None
        self.changed_at: datetime | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def fill(self, rows: Iterable[ProviderPayment]) -> None:
        """Keep one of each repeated row. Raises `Problem` if two rows with one id disagree."""
        for row in rows:
            values = row.key, _FURTHEST_FIRST.index(row.state), row.model_dump_json(warnings=False)
            if not self._file.execute(
                "INSERT OR IGNORE INTO rows VALUES (?, ?, ?)", values
            ).rowcount:
                self._count_repeat(row)
            self.made_from = min(self.made_from or row.created_at, row.created_at)
            self.made_until = max(self.made_until or row.created_at, row.created_at)
            self.changed_at = max(self.changed_at or row.changed_at, row.changed_at)

    def batches(self, size: int) -> Iterator[list[ProviderPayment]]:
        rows = self._file.execute("SELECT row FROM rows ORDER BY rank, rowid")
        while batch := rows.fetchmany(size):
            yield [ProviderPayment.model_validate_json(text) for (text,) in batch]

    def claim(self, payment_id: int) -> bool:
        """True the first time only, since a payment of ours can stand for just one row."""
        added = self._file.execute("INSERT OR IGNORE INTO matched VALUES (?)", [payment_id])
        return bool(added.rowcount)

    def is_claimed(self, payment_id: int) -> bool:
        found = self._file.execute("SELECT 1 FROM matched WHERE payment = ?", [payment_id])
        return found.fetchone() is not None

    def _count_repeat(self, row: ProviderPayment) -> None:
        [text] = self._file.execute("SELECT row FROM rows WHERE key = ?", [row.key]).fetchone()
        first = ProviderPayment.model_validate_json(text)
        if names := [name for name, value in row if value != getattr(first, name)]:
            raise Problem(
                f"Two rows have the id {row.key!r}, but differ in {', '.join(names)}. "
                "Nothing was compared. Use one export, not several joined together."
            )
        self.repeated += 1
