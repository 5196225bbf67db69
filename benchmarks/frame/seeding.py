"""Make many rows with one statement, on either database."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Model
from django.utils import timezone

from sweeps.models import Workspace

NOW = timezone.now().replace(microsecond=0)  # What the data's times are measured from.
YESTERDAY = NOW - timedelta(days=1)


class Sql(str):
    """An expression over `i`, which counts the new rows from 0."""

    __slots__ = ()


def fill(model: type[Model], count: int, **values: Any) -> None:
    """A value is a constant or `Sql`, and other fields get their defaults.

    In an empty table, row `i` gets the id `i + 1`.
    """
    columns, selected, params = [], [], []
    for field in model._meta.concrete_fields:
        if field is model._meta.auto_field:
            continue
        value = values.pop(field.name) if field.name in values else field.get_default()
        columns.append(connection.ops.quote_name(str(field.column)))
        if isinstance(value, Sql):
            selected.append(value.replace("%", "%%"))
        else:
            selected.append("%s")
            params.append(field.get_db_prep_save(value, connection))
    if values:
        raise TypeError(f"{model.__name__} has no field named {', '.join(values)}.")
    with connection.cursor() as cursor:
        cursor.execute(
            "WITH RECURSIVE n(i) AS"
            " (SELECT CAST(0 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < %s)"
            f" INSERT INTO {model._meta.db_table} ({', '.join(columns)})"
            f" SELECT {', '.join(selected)} FROM n WHERE i < %s",
            [count, *params, count],
        )


def after(moment: datetime, seconds: str) -> Sql:
    """The time that lies an expression's number of seconds after `moment`."""
    start = f"{moment:%Y-%m-%d %H:%M:%S}"
    if connection.vendor == "sqlite":
        return Sql(f"datetime('{start}', ({seconds}) || ' seconds')")
    return Sql(f"timestamptz '{start}+00' + ({seconds}) * interval '1 second'")


def fill_workspaces(count: int) -> Sql:
    """Return the workspace of row `i`, for rows that are dealt out among them in turn."""
    fill(Workspace, count, slug=Sql("'shop-' || i"), created_at=NOW - timedelta(days=365))
    return Sql(f"i % {count} + 1")


@dataclass(frozen=True)
class Backlog:
    """Records that are dealt out among workspaces in turn. In each, every so many is due."""

    records: int
    workspaces: int
    one_in: int = 10

    def either(self, due: str, otherwise: str, number: str = "i") -> Sql:
        is_due = f"{number} / {self.workspaces} % {self.one_in} = 0"
        return Sql(f"CASE WHEN {is_due} THEN {due} ELSE {otherwise} END")

    def deadline(self, number: str = "i", *, before: datetime = NOW) -> Sql:
        """For the due, times that are spread over the hour before. The rest have two more days."""
        spread = f"{number} * 3000 / {self.records}"
        return after(before, f"{self.either('-3600', '172800', number)} + {spread}")
