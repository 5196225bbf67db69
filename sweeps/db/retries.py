"""Retry transient database errors. An error of the database must not cost a record an attempt."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.db import Error, connection

from sweeps.db import scope
from sweeps.db.errors import CONNECTION_LOST, error_code

T = TypeVar("T")

TRIES = 3

# PostgreSQL's SQLSTATE classes and codes, then SQLite's result codes.
_TRANSIENT = (CONNECTION_LOST, "25P03", "40", "57P", "SQLITE_BUSY", "SQLITE_LOCKED")
_LOCK_TIMEOUT = ("55P03",)
_DATABASE_UNUSABLE = (
    *("25006", "53", "58"),
    *("SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"),
)


class DatabaseUnavailable(Exception):
    """A transaction could not commit because of the database, not because of a record."""


class LockTimeout(DatabaseUnavailable):
    """Another transaction held a row for too long."""


def retry_transient(transact: Callable[[], T]) -> T:
    """Retry a whole transaction after a deadlock or a lost connection.

    Raises `DatabaseUnavailable` after the last try, or at once on a lock time-out or an unusable
    database.
    """
    tries = 0
    while True:
        try:
            return transact()
        except Error as error:
            tries += 1
            code = error_code(error)
            if not code.startswith(_TRANSIENT + _LOCK_TIMEOUT + _DATABASE_UNUSABLE):
                raise
            reconnect()
            if tries == TRIES or not code.startswith(_TRANSIENT):
                failure = LockTimeout if code in _LOCK_TIMEOUT else DatabaseUnavailable
                raise failure(str(error).strip().partition("\n")[0]) from error
            time.sleep(0.05 * 4**tries)


def read_all_workspaces(read: Callable[[], T]) -> T:
    """Read across all workspaces, retrying transient errors."""

    def transact() -> T:
        with scope.all_workspaces():
            return read()

    return retry_transient(transact)


def reconnect() -> None:
    """Drop a dead connection, so that the next query opens a new one."""
    if connection.connection and not connection.in_atomic_block and not connection.is_usable():
        connection.close()
