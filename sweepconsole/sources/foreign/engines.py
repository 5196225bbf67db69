"""A source's pools of connections: one for `url`, and one for `write_url`."""

import sqlite3
from decimal import Decimal
from functools import cache, partial
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap, Dumper
from sqlalchemy import URL, Engine, NullPool, QueuePool, create_engine, make_url

from sweepconsole.sources.rules.schema import Source

CONNECT_SECONDS = 5
WRITER_SECONDS = 5  # An older connection is replaced, since the server may have closed it.
SQLITE_WAIT_SECONDS = 2  # Its lock covers the whole file, so waiting is usual.


@cache
def of(source: Source, writes: bool, pid: int) -> Engine:
    """Cached by process id, because a forked worker must not share its parent's connections."""
    url = make_url(str(source.write_url) if writes else source.url)
    seconds = source.timeout.total_seconds()
    make = partial(create_engine, hide_parameters=True, pool_reset_on_return=None)
    if source.dialect == "sqlite":
        opening = partial(_open_sqlite, source, url, writes)
        if not writes:
            return make("sqlite://", creator=opening, poolclass=NullPool)
        # One writer at a time, which soon notices if the file is replaced.
        alone = {"pool_size": 1, "max_overflow": 0, "pool_recycle": 1}
        return make("sqlite://", creator=opening, poolclass=QueuePool, **alone)
    options: dict[str, Any] = {"autocommit": True, "connect_timeout": CONNECT_SECONDS}
    if source.dialect == "mysql":
        driver = "mysql+pymysql"
        options |= {"read_timeout": seconds + 5, "write_timeout": seconds, "charset": "utf8mb4"}
    else:
        driver = "postgresql+psycopg"
        options |= {"cursor_factory": psycopg.ClientCursor, "prepare_threshold": None}
        options |= {"keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
        options |= {"client_encoding": url.query.get("client_encoding", "utf8")}
        options |= {"application_name": "sweepconsole", "context": AdaptersMap(psycopg.adapters)}
        options["context"].register_dumper(Decimal, _NumericDumper)
    pool = {"pool_size": 4, "max_overflow": -1, "pool_recycle": WRITER_SECONDS if writes else -1}
    return make(url.set(drivername=driver), connect_args=options, **pool)


class _NumericDumper(Dumper):
    """Writes `'10'::numeric`. psycopg's own writes `10`, which would be divided as an integer."""

    oid = psycopg.adapters.types["numeric"].oid

    def dump(self, obj: Decimal) -> bytes:
        return str(obj).encode()


def _open_sqlite(source: Source, url: URL, writes: bool) -> sqlite3.Connection:
    """Neither mode creates a file that is missing."""
    path = (source.folder / str(url.database)).absolute()
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={'rw' if writes else 'ro'}",
        uri=True,
        timeout=SQLITE_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    connection.text_factory = partial(bytes.decode, errors="replace")
    connection.execute("PRAGMA foreign_keys = ON")
    return connection
