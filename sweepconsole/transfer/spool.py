"""Keep on disk what an import reads, so that its memory does not grow with the file."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Generic, TypeVar, cast

from sweeps.problems import Problem

T = TypeVar("T")


class Spool(Generic[T]):
    """A list in an unnamed temporary file: appended to first, then read any number of times."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return (item for item, _ in self.sized())

    def __del__(self) -> None:
        with suppress(OSError):  # On a full disk, closing retries the write and fails again.
            self._file.close()

    def append(self, item: T) -> None:
        with explaining_disk_errors():
            pickle.dump(item, self._file)
        self._length += 1

    def sized(self) -> Iterator[tuple[T, int]]:
        """Each item, with its size in bytes."""
        end = 0
        for _ in range(self._length):
            with explaining_disk_errors():
                start = self._file.seek(end)
            item, end = pickle.load(self._file), self._file.tell()
            yield item, end - start


class Groups(Generic[T]):
    """Lists by key, in a temporary database."""

    def __init__(self) -> None:
        self._scratch = sqlite3.connect("", check_same_thread=False)
        self._scratch.execute("CREATE TABLE items (key, item)")
        self._scratch.execute("CREATE INDEX by_key ON items (key)")

    def __iter__(self) -> Iterator[Iterator[T]]:
        """The lists, in the order of their first items. Only ids are sorted: items may be large."""
        with explaining_disk_errors():
            ordered = self._scratch.execute(
                "SELECT min(rowid) OVER (PARTITION BY key), rowid FROM items ORDER BY 1, 2"
            )
        for _, group in groupby(ordered, key=lambda each: each[0]):
            yield (cast(T, self._first("rowid", rowid)) for _, rowid in group)

    def __del__(self) -> None:
        self._scratch.close()

    def add(self, key: object, item: T) -> None:
        with explaining_disk_errors():
            self._scratch.execute(
                "INSERT INTO items VALUES (?, ?)", (ascii(key), pickle.dumps(item))
            )

    def first(self, key: object) -> T | None:
        return self._first("key", ascii(key))

    def _first(self, column: str, value: object) -> T | None:
        query = f"SELECT item FROM items WHERE {column} = ? ORDER BY rowid LIMIT 1"
        with explaining_disk_errors():
            found = self._scratch.execute(query, [value]).fetchone()
        return cast(T, pickle.loads(found[0])) if found else None


@contextmanager
def explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise Problem(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}: "
            f"{getattr(error, 'strerror', error)}. Make room there, or name another in TMPDIR."
        ) from None
