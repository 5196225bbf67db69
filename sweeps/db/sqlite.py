"""SQLite's write lock and its log. On PostgreSQL, these do nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def waiting_at_most(milliseconds: int) -> Iterator[None]:
    """In this block, a statement fails if it would wait longer for the database's lock."""
    if connection.vendor != "sqlite":
        yield
        return
    [usual] = connection.cursor().execute("PRAGMA busy_timeout").fetchone()
    connection.cursor().execute(f"PRAGMA busy_timeout = {milliseconds:d}")
    try:
        yield
    finally:
        connection.cursor().execute(f"PRAGMA busy_timeout = {usual:d}")


def empty_log() -> bool:
    """Until this is done, the files keep what rows held before. False if a long read is in the way.

    Writers wait while this does, so it gives up soon.
    """
    if connection.vendor != "sqlite":
        return True
    with waiting_at_most(1000):
        is_busy, *_ = connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy
