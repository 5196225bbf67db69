"""Tell the database's troubles from a record's. Only the latter may cost a record an attempt."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.db import Error, connection

from sweeps.db import scope
from sweeps.db.errors import (
    CONNECTION_LOST,
    error_code,
)

T = TypeVar("T")

TRIES = 3

# PostgreSQL's SQLSTATE classes and codes, then SQLite's result codes.
_WORTH_REPEATING = (CONNECTION_LOST, "25P03", "40", "57P", "SQLITE_BUSY", "SQLITE_LOCKED")
_ROW_IS_HELD = ("55P03",)
_DATABASE_IS_UNWELL = (
    *("25006", "53", "58"),
    *("SQLITE_CANTOPEN", "SQLITE_CORRUPT", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"),
)


class Blameless(Exception):
    """A transaction could not commit for reasons that are no record's fault."""


def retry_transient(transact: Callable[[], T]) -> T:
    """Repeat a whole transaction after a deadlock or a lost connection, then raise `Blameless`."""
    tries = 0
    while True:
        try:
            return transact()
        except Error as error:
            tries += 1
            code = error_code(error)
            if not code.startswith(_WORTH_REPEATING + _ROW_IS_HELD + _DATABASE_IS_UNWELL):
                raise
            reconnect()
            if tries == TRIES or not code.startswith(_WORTH_REPEATING):
                raise Blameless(str(error).strip().partition("\n")[0]) from error
            time.sleep(0.05 * 4**tries)


def discover(read: Callable[[], T]) -> T:
    """Read across workspaces, patiently."""

    def transact() -> T:
        with scope.discovery():
            return read()

    return retry_transient(transact)


def reconnect() -> None:
    """Drop a dead connection, so that the next query opens a new one."""
    if connection.connection and not connection.in_atomic_block and not connection.is_usable():
        connection.close()
