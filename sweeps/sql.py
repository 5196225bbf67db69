"""Set-based SQL that the ORM cannot write, for SQLite and PostgreSQL alike.

This is the only module that relies on Django's query compiler; tests pin what it needs.
"""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias, TypeVar

from django.db import connection
from django.db.models import (
    DateTimeField,
    Expression,
    F,
    Lookup,
    Model,
    Q,
    QuerySet,
    Subquery,
    Value,
)

M = TypeVar("M", bound=Model)
Sql: TypeAlias = Expression | Subquery | F


class _Among(Lookup):
    prepare_rhs = False

    def _operands(self, compiler: Any, connection: Any) -> tuple[str, list[Any], list[Any]]:
        column, params = compiler.compile(self.lhs)
        prepare = self.lhs.output_field.get_db_prep_value
        return column, list(params), [prepare(value, connection) for value in self.rhs.values]

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        column, params, values = self._operands(compiler, connection)
        # Without its length, or the cast would cut a long value down to one that matches.
        kind = re.sub(r"\(.*\)", "", self.lhs.output_field.cast_db_type(connection))
        return f"{column} = ANY(%s::{kind}[])", [*params, values]

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        column, params, values = self._operands(compiler, connection)
        listed = json.dumps(values, default=str)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, listed]


class _Opaque:
    """Keeps the ORM from walking a long list each time it copies the query."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = list(values)


def among(field: str, values: Iterable[Any]) -> Q:
    """Like `field__in`, with the values as one parameter: quicker, and of any length."""
    return Q(_Among(F(field), _Opaque(values)))


def insert_from(
    model: type[Model], source: QuerySet[Any], *, ignore_conflicts: bool = False, **values: Any
) -> int:
    """Insert a row of `model` per row of `source` in one statement, and return how many.

    A value is a constant or an expression over `source`. Other fields get their defaults.
    """
    statement, params = _insertion(model, source, values)
    if source.query.is_empty():
        return 0
    with connection.cursor() as cursor:
        cursor.execute(statement + (" ON CONFLICT DO NOTHING" if ignore_conflicts else ""), params)
        return int(cursor.rowcount)


def inserted_from(model: type[M], source: QuerySet[Any], **values: Any) -> QuerySet[M]:
    """Like `insert_from`, for a caller that needs the new rows."""
    statement, params = _insertion(model, source, values)
    if source.query.is_empty():
        return model._default_manager.none()
    with connection.cursor() as cursor:
        cursor.execute(f"{statement} RETURNING id", params)
        return model._default_manager.filter(among("pk", (pk for (pk,) in cursor.fetchall())))


def _insertion(
    model: type[Model], source: QuerySet[Any], values: dict[str, Any]
) -> tuple[str, Any]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    selected = {}
    for field in fields:
        value = values.pop(field.name) if field.name in values else field.get_default()
        if not hasattr(value, "resolve_expression"):
            value = Value(value, output_field=getattr(field, "target_field", field))
        selected[f"new_{field.name}"] = value
    if values:
        raise TypeError(f"{model.__name__} has no field named {', '.join(values)}.")
    rows = source.annotate(**selected).values_list(*selected)
    select, params = rows.query.get_compiler(connection=connection, elide_empty=False).as_sql()
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    return f"INSERT INTO {quote(model._meta.db_table)} ({columns}) {select}", params


class Moment(Expression):
    """In a `Probe`, stands for the time that it is asked with."""

    output_field: Any = DateTimeField()

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [Moment]


class Probe:
    """Whether any of some fixed querysets has a row. It is compiled once, and asked often."""

    def __init__(self, *querysets: QuerySet[Any]) -> None:
        compiled = [rows.order_by().values("pk").query.sql_with_params() for rows in querysets]
        self.statement = "SELECT " + " OR ".join(f"EXISTS({select})" for select, _ in compiled)
        self.params = [param for _, params in compiled for param in params]

    def finds(self, moment: datetime | None = None) -> bool:
        given = connection.ops.adapt_datetimefield_value(moment)
        with connection.cursor() as cursor:
            cursor.execute(
                self.statement, [given if each is Moment else each for each in self.params]
            )
            return bool(cursor.fetchone()[0])


def locked(rows: QuerySet[M]) -> QuerySet[M]:
    """Lock the rows in id order, and return a queryset that names them by id alone.

    Unlike the original, it still matches them after they have been changed.
    """
    ours = rows.order_by("pk").select_for_update(of=("self",)).values_list("pk", flat=True)
    return rows.model._default_manager.filter(among("pk", ours))


def try_lock(name: str) -> bool:
    """Hold a name until the transaction ends. False if another transaction has it.

    On SQLite the transaction is the only writer anyway.
    """
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        return bool(cursor.fetchone()[0])
