"""Turn querysets into SQL statements that can be cached and run again.

The statements send no signals, and a delete does not cascade.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Manager, Model, QuerySet, Value
from django.db.models.query import FlatValuesListIterable, ModelIterable
from django.db.models.sql import DeleteQuery, UpdateQuery

from sweeps.db.sql.slots import Placeholder

T = TypeVar("T")


@dataclass(frozen=True)
class Statement(Generic[T]):
    text: str
    params: Sequence[Any]
    read: Callable[[Any], T]
    models: Sequence[type[Model]]
    by_orm: Callable[[], T] | None = None  # Runs the query through the ORM, when it has no slots.

    def run(self, values: Mapping[str, Any] | None = None) -> T:
        if values is None and self.by_orm:
            return self.by_orm()
        given = values or {}
        params = [
            p.prepare(given[p.name]) if isinstance(p, Placeholder) else p for p in self.params
        ]
        with connection.cursor() as cursor:
            cursor.execute(self.text, params)
            return self.read(cursor)

    def also_reading(self, model: type[Model]) -> "Statement[T]":
        """Declare a model that a subquery reads, so that `compiled` checks its manager too."""
        return replace(self, models=[*self.models, model])

    def ignoring_conflicts(self) -> "Statement[T]":
        return replace(self, text=f"{self.text} ON CONFLICT DO NOTHING")

    def returning(self, *columns: str) -> "Statement[list[Any]]":
        """Return these columns of each written row, as a tuple. The values are not converted."""
        names = ", ".join(map(connection.ops.quote_name, columns))
        text = f"{self.text} RETURNING {names}"
        return Statement(text, self.params, lambda cursor: cursor.fetchall(), self.models)


def has_plain_manager(model: type[Model]) -> bool:
    """A manager with its own `get_queryset` may vary, so its queries cannot be cached."""
    return type(model._default_manager).get_queryset is Manager.get_queryset


def select(rows: QuerySet[Any, T]) -> Statement[list[T]]:
    """For a `values_list`, or for instances with no annotations and no related objects."""
    compiler: Any = _compiler(rows.query)
    text, params = compiler.as_sql()
    columns = [column for column, _, _ in compiler.select[: compiler.col_count]]
    converters = compiler.get_converters(columns)

    def read(cursor: Any) -> list[Any]:
        found = cursor.fetchall()
        if converters:
            found = map(tuple, compiler.apply_converters(found, converters))
        if rows._iterable_class is ModelIterable:
            alias, names = connection.alias, [column.target.attname for column in columns]
            return [rows.model.from_db(alias, names, row) for row in found]
        if rows._iterable_class is FlatValuesListIterable:
            return [row[0] for row in found]
        return list(found)

    return Statement(text, params, read, [rows.model], lambda: list(rows.all()))


def any_row(*querysets: QuerySet[Any]) -> Statement[bool]:
    """Whether any of the querysets has a row. The query is planned for the answer no."""
    # Under a bare EXISTS, PostgreSQL expects an early match, and prefers a scan to an index.
    lazy = "WITH found AS MATERIALIZED ({}) SELECT FROM found"
    probe = f"EXISTS({lazy if connection.vendor == 'postgresql' else '{}'})"
    parts = [_compiler(rows.order_by().values("pk").query).as_sql() for rows in querysets]
    return Statement(
        "SELECT " + " OR ".join(probe.format(text) for text, _ in parts),
        [param for _, params in parts for param in params],
        lambda cursor: bool(cursor.fetchone()[0]),
        [rows.model for rows in querysets],
    )


def update(rows: QuerySet[Any], **values: Any) -> Statement[int]:
    query: Any = rows.query.chain(UpdateQuery)
    query.add_update_values(values)
    return _changing(query)


def delete(rows: QuerySet[Any]) -> Statement[int]:
    return _changing(rows.query.chain(DeleteQuery))


def insert(model: type[Model], source: QuerySet[Any], **values: Any) -> Statement[int]:
    """Insert a row of `model` per row of `source`.

    A value is a constant or an expression over `source`. Other fields get their defaults.
    """
    fields, into = insert_target(model, values)
    selected = {}
    for field in fields:
        value = values[field.name] if field.name in values else field.get_default()
        if not hasattr(value, "resolve_expression"):
            value = Value(value, output_field=getattr(field, "target_field", field))
        selected[f"new_{field.name}"] = value
    text, params = _compiler(source.annotate(**selected).values_list(*selected).query).as_sql()
    return _counting(f"{into} {text}", params, source.model)


def insert_target(model: type[Model], given: Iterable[str]) -> tuple[list[Any], str]:
    """The fields that an insert fills, and its `INSERT INTO` clause. Checks the `given` names."""
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    if unknown := set(given) - {field.name for field in fields}:
        raise TypeError(f"{model.__name__} has no field named {', '.join(sorted(unknown))}.")
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    return fields, f"INSERT INTO {quote(model._meta.db_table)} ({columns})"


def _compiler(query: Any) -> Any:
    return query.get_compiler(connection=connection, elide_empty=False)


def _changing(query: Any) -> Statement[int]:
    try:
        text, params = _compiler(query).as_sql()
    except EmptyResultSet:
        table = connection.ops.quote_name(query.model._meta.db_table)
        text, params = f"DELETE FROM {table} WHERE 1 = 0", []
    return _counting(text, params, query.model)


def _counting(text: str, params: Sequence[Any], model: type[Model]) -> Statement[int]:
    return Statement(text, params, lambda cursor: int(cursor.rowcount), [model])
