"""One transaction at a source: under a time-out, and read-only at the database unless it repairs.

On PostgreSQL every setting ends with the transaction, so that none leaks through a pooler.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import Any

import psycopg
from sqlalchemy import Connection

from sweepconsole.sources.foreign import engines, errors
from sweepconsole.sources.rules.schema import Source
from sweepconsole.sources.rules.sql import Sql
from sweeps import Unavailable

# Shorter than PostgreSQL takes to look for a deadlock, so that it is never the application's
# transaction that is ended.
LOCK_WAIT_MS = 500

# psycopg pastes a quoted value in. Parentheses keep a negative number one term, as in `:n::text`.
_MARKS = {"postgresql": "(%s)", "mysql": "%s", "sqlite": "?"}

Query = tuple[str, Sequence[Any]]  # A statement and its values.


class Session:
    def __init__(self, source: Source, connection: Connection) -> None:
        self.source = source
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        # The driver's own cursor: a repair is many small statements, and Core would double each.
        self.cursor: Any = connection.connection.cursor()
        self.is_sqlite = source.dialect == "sqlite"
        self.beginning: list[str] = []  # Statements to send along with the next.
        self.mark = _MARKS[source.dialect]

    def quote(self, *names: str | None) -> str:
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        return ".".join(quote(name) for name in names if name)

    def write(self, sql: Sql) -> str:
        """A rule's SQL, as the driver wants it."""
        percent = "%" if self.is_sqlite else "%%"
        return sql.write(lambda name: self.mark, lambda text: text.replace("%", percent))

    def run(self, statement: str, values: Sequence[Any] = ()) -> None:
        if self.is_sqlite:
            deadline = time.monotonic() + self.source.timeout.total_seconds()
            self.driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        beginning, self.beginning = self.beginning, []
        self.cursor.execute("; ".join([*beginning, statement]), tuple(values))
        for _ in beginning:
            self.cursor.nextset()

    def rows(self, query: str, values: Sequence[Any] = ()) -> Sequence[Sequence[Any]]:
        self.run(query, values)
        found: Sequence[Sequence[Any]] = self.cursor.fetchall()
        return found

    def run_all(self, *queries: Query) -> Iterator[Any]:
        """Yields the cursor at each query's result. Read them all, or roll back.

        PostgreSQL gets them in one round trip, and each still sees what was committed before it.
        """
        if self.source.dialect == "postgresql":
            statements, values = zip(*queries, strict=True)
            self.run("; ".join(statements), [*chain(*values)])
            has_result = True
            while has_result:
                if self.cursor.statusmessage:  # Otherwise it is from a table's own CREATE RULE.
                    yield self.cursor
                has_result = self.cursor.nextset()
        else:
            for each in queries:
                self.run(*each)
                yield self.cursor

    def commit(self) -> None:
        self.driver.commit()
        self.is_open = False

    def begin(self, *, writes: bool) -> None:
        source, self.is_open = self.source, True
        if self.is_sqlite:
            self.run("BEGIN IMMEDIATE" if writes else "BEGIN")
        elif source.dialect == "mysql":
            if self.connection.info.get("settings") != (settings := self._mysql_settings()):
                self.run(settings)
                self.connection.info["settings"] = settings
            self.run("START TRANSACTION" if writes else "START TRANSACTION READ ONLY")
        else:
            self.beginning = self._postgresql_beginning(writes)
            if not writes:  # At once, so that `_begin` notices a closed connection.
                self.run(self.beginning.pop())

    def _postgresql_beginning(self, writes: bool) -> list[str]:
        zone = self.source.time_zone
        settings = [
            f"statement_timeout = {int(self.source.timeout.total_seconds() * 1000)}",
            "idle_in_transaction_session_timeout = '20s'",
            "DateStyle = ISO",
            "jit = off",
            *([f"lock_timeout = {LOCK_WAIT_MS}"] if writes else []),
            *([f"TIME ZONE '{zone}'"] if zone else []),
        ]
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED{'' if writes else ' READ ONLY'}"
        return [begin, *(f"SET LOCAL {each}" for each in settings)]

    def _mysql_settings(self) -> str:
        seconds = int(self.source.timeout.total_seconds())
        is_mariadb = getattr(self.connection.dialect, "is_mariadb", False)
        limit = (
            f"max_statement_time = {seconds}"
            if is_mariadb
            else f"max_execution_time = {seconds}000"
        )
        settings = f"SET SESSION {limit}, innodb_lock_wait_timeout = 1, lock_wait_timeout = 2"
        if zone := self.source.time_zone:  # By its offset, since few servers have the names.
            settings += f", time_zone = '{datetime.now(zone).isoformat()[-6:]}'"
        return settings

    def close(self) -> None:
        try:
            if self.is_open:
                self.driver.rollback()
        except errors.DRIVER_ERRORS:
            self.connection.invalidate()
        with suppress(*errors.DRIVER_ERRORS):
            self.connection.close()


def count_changed(cursor: Any) -> int:
    """psycopg's `rowcount` would count what a table's own CREATE RULE selects, if it has one."""
    is_psycopg = isinstance(cursor, psycopg.Cursor)
    return int(cursor.pgresult.command_tuples if is_psycopg else cursor.rowcount)


@contextmanager
def transaction(source: Source, *, writes: bool = False) -> Iterator[Session]:
    """Rolls back unless the block commits. Raises only `SourceError` and `Unavailable`."""
    session = _begin(source, writes)
    try:
        yield session
    except errors.DRIVER_ERRORS as error:
        raise errors.of_statement(error, source) from None
    finally:
        session.close()


def _begin(source: Source, writes: bool, *, may_retry: bool = True) -> Session:
    try:
        engine = engines.of(source, writes, os.getpid())
        session = Session(source, engine.connect())
    except (*errors.DRIVER_ERRORS, TypeError, ValueError) as error:  # The last two: a bad option.
        if isinstance(busy := errors.of_statement(error, source), errors.Busy):
            raise busy from None
        raise errors.of_connecting(error, source) from None
    try:
        session.begin(writes=writes)
    except errors.DRIVER_ERRORS as error:
        session.close()
        if not isinstance(failure := errors.of_statement(error, source), Unavailable):
            raise failure from None
        if not may_retry:
            raise errors.of_connecting(error, source) from None
        engine.dispose()  # The server has closed the connections that were idle.
        return _begin(source, writes, may_retry=False)
    return session
