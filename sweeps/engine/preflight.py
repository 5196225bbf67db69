"""Checks before a run starts: the database is migrated, and its clock agrees with ours."""

from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from sweeps.db import scope
from sweeps.db.errors import explain_full_disk
from sweeps.problems import Problem
from sweeps.text.wording import counted, duration

LARGEST_SKEW = timedelta(minutes=1)


def database_problem(error: BaseException) -> Problem:
    database = connection.settings_dict
    place = f" on {database['HOST']}" if database["HOST"] else ""
    reason = (explain_full_disk(error) or str(error)).strip().partition("\n")[0].rstrip(".")
    return Problem(f"Cannot use the database {str(database['NAME'])!r}{place}: {reason}.")


def require_migrated() -> None:
    try:
        pending = _pending() if migrations_on_disk() - _applied() else ()
    except DatabaseError as error:
        raise database_problem(error) from error
    if pending:
        raise Problem(
            f"The database is not migrated ({counted(len(pending), 'migration')} pending). "
            "Run `manage.py migrate`."
        )


@cache
def migrations_on_disk() -> frozenset[tuple[str, str]]:
    """The migrations on disk. They are read once, like the code that they belong to."""
    return frozenset(MigrationLoader(None).disk_migrations)


def _applied() -> set[tuple[str, str]]:
    recorder = MigrationRecorder(connection)
    try:
        with scope.savepoint():
            return set(recorder.migration_qs.values_list("app", "name"))
    except DatabaseError:
        if recorder.has_table():  # Checked only after an error, as it lists every table.
            raise
        return set()


def _pending() -> list[Any]:
    """The unapplied migrations. This is slow, but it allows for squashed migrations."""
    executor = MigrationExecutor(connection)
    return executor.migration_plan(executor.loader.graph.leaf_nodes())


def database_clock() -> datetime:
    if connection.vendor == "sqlite":
        return timezone.now()  # SQLite has no clock of its own.
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        moment: datetime = cursor.fetchone()[0]
        return moment


def require_clocks_agree() -> None:
    skew = timezone.now() - database_clock()
    if abs(skew) > LARGEST_SKEW:
        direction = "ahead of" if skew > timedelta(0) else "behind"
        raise Problem(
            f"This machine's clock is {duration(skew)} {direction} the database's. "
            "Nothing is swept until they agree to within a minute."
        )
