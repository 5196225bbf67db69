"""Fill tables from SQL, as their owner."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model

LARGE = 1  # The id of the workspace that has a fifth of everything.
DAYS = 90
SMALLEST = 10_000  # With fewer records, some pages would have nothing to show.

_CONSTRAINTS = """
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname,
            pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'u' AND connamespace = 'public'::regnamespace
"""
_INDEXES = """
    SELECT format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index JOIN pg_class ON oid = indrelid
    WHERE NOT indisprimary AND relnamespace = 'public'::regnamespace
"""


@dataclass(frozen=True)
class Estate:
    """Everything in it is in proportion to `records`, and is as it stood at `now`."""

    records: int
    now: datetime

    @property
    def workspaces(self) -> int:
        return max(self.records // 500, 2)

    def share(self, percent: float) -> int:
        return max(round(self.records * percent / 100), 1)

    def execute(self, statement: str, *params: Any) -> None:
        """In SQL, `@now` is the estate's time, and `%` is the remainder."""
        statement = statement.replace("%", "%%").replace("@?", "%s")
        with connection.cursor() as cursor:
            now = f"'{self.now.isoformat()}'::timestamptz"
            cursor.execute(statement.replace("@now", now), params)

    def fill(self, model: type[Model], source: str, **columns: object) -> None:
        """Insert a row per row of `source`. A column is SQL, and the others get their defaults."""
        selected, defaults = {}, []
        for field in model._meta.concrete_fields:
            if field.name in columns:
                selected[f'"{field.column}"'] = str(columns.pop(field.name))
            elif not field.primary_key:
                selected[f'"{field.column}"'] = "@?"
                defaults.append(field.get_db_prep_save(field.get_default(), connection))
        if columns:
            raise TypeError(f"{model.__name__} has no field named {', '.join(columns)}.")
        self.execute(
            f"INSERT INTO {model._meta.db_table} ({', '.join(selected)})"
            f" SELECT {', '.join(selected.values())} FROM {source}",
            *defaults,
        )


@contextmanager
def unindexed() -> Iterator[None]:
    """Build the indexes once, at the end, which is several times quicker."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL work_mem = '256MB'; SET LOCAL maintenance_work_mem = '256MB'")
        restoring = []
        for listing in (_CONSTRAINTS, _INDEXES):
            cursor.execute(listing)
            for drop, restore in cursor.fetchall():
                cursor.execute(drop)
                restoring.append(restore)
        yield
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # No index is built while a check waits.
        cursor.execute(";".join(reversed(restoring)))
        cursor.execute(
            "".join(connection.ops.sequence_reset_sql(no_style(), list(apps.get_models())))
        )


def numbered(
    estate: Estate, percent: float, live: float = 0, days: int = DAYS, minutes: int = 25
) -> str:
    """A source of that share of the records, oldest first, of which the newest are `live`.

    Each has a number `n`, a time `at`, and a stock item `sku` in its workspace `home`. The live
    ones are from the last `minutes`, and the others from the `days` before.
    """
    count = estate.share(percent)
    over = count - round(count * live)
    return f"""(
        SELECT n, sku, {home_of(estate, "sku")} AS home, n > {over} AS live,
            CASE WHEN n > {over}
            THEN @now - interval '{minutes} minutes' * ({count} - n) / {count - over + 1}
            ELSE @now - interval '3 hours' - interval '{days} days' * (1 - n::float / {over})
            END AS at
        FROM generate_series(1, {count}) n, LATERAL (SELECT 1 + n % {estate.share(2)} AS sku) s
    ) numbered"""


def home_of(estate: Estate, sku: str) -> str:
    """Apart from the large workspace, a few are busy and most are small."""
    spread = f"(({sku} * 7919 % 10007) / 10007::float) ^ 2"
    other = f"2 + floor({estate.workspaces - 1} * {spread})::int"
    return f"CASE WHEN {sku} % 5 = 0 THEN {LARGE} ELSE {other} END"
