"""Let a dry run write to a copy of a SQLite database, so that it keeps no other writer waiting."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.db import connection

from sweepconsole.transfer.spool import explaining_disk_errors


@contextmanager
def database() -> Iterator[None]:
    """This thread's queries go to the copy. PostgreSQL needs none, as it locks only rows.

    The copy's file has no name, so it is gone even if the process is killed.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    live, unnamed = connection.connection, connection.get_connection_params() | {"database": ""}
    with closing(connection.get_new_connection(unnamed)) as copy:
        copy.isolation_level = live.isolation_level
        with explaining_disk_errors():
            live.backup(copy)
        connection.connection = copy
        try:
            yield
        finally:
            connection.connection = live
