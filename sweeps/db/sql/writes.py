"""Write any number of rows that were computed in Python, in one statement.

The rows travel as one JSON parameter. `bulk_create` and `bulk_update` take several times as long to
build their SQL, and on SQLite they split it into many statements.
"""

import json
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import DateTimeField, JSONField, Model

from sweeps.db.sql.statements import insert_target

Rows = Sequence[Sequence[Any]]


def insert_rows(
    model: type[Model],
    varying: Sequence[str],
    rows: Rows,
    *,
    unique: Sequence[str] = (),
    **same: Any,
) -> list[int]:
    """Insert rows that each have a value per `varying` field, and return their ids in order.

    The fields in `same` get that value in every row, and the others their defaults. With `unique`,
    a row that has those fields' values already is updated instead, and the ids are in no set order.
    """
    fields, into = insert_target(model, [*varying, *same])
    if not rows:
        return []
    selected, params = [], []
    for field in fields:
        if field.name in varying:
            selected.append(_item(field, varying.index(field.name)))
        else:
            selected.append("%s")
            value = same[field.name] if field.name in same else field.get_default()
            params.append(field.get_db_prep_save(value, connection))
    # Without a WHERE, SQLite would take a following ON for part of a join.
    text = f"{into} SELECT {', '.join(selected)} FROM {_source()} WHERE true"
    if unique:
        others = (_column(model, name) for name in (*varying, *same) if name not in unique)
        text += (
            f" ON CONFLICT ({', '.join(_column(model, name) for name in unique)}) DO UPDATE SET "
        )
        text += ", ".join(f"{column} = excluded.{column}" for column in others)
    with connection.cursor() as cursor:
        text += f" RETURNING {_column(model, model._meta.pk.name)}"
        cursor.execute(text, [*params, _as_json(model, varying, rows)])
        return sorted(pk for (pk,) in cursor.fetchall())


def insert_all(instances: Sequence[Model]) -> None:
    """Like `bulk_create`: insert new instances of one model, and give them their ids."""
    if not instances:
        return
    model = type(instances[0])
    names = [field.name for field in model._meta.concrete_fields if not field.primary_key]
    pks = insert_rows(model, names, _values(instances, names))
    for instance, pk in zip(instances, pks, strict=True):
        instance.pk, instance._state.adding = pk, False


def update_all(instances: Sequence[Model], names: Sequence[str]) -> None:
    """Like `bulk_update`: store these fields of instances of one model."""
    if not instances:
        return
    model, quote = type(instances[0]), connection.ops.quote_name
    names = [model._meta.pk.name, *names]
    same_id, *changes = (
        f"{_column(model, name)} = {_item(model._meta.get_field(name), place)}"
        for place, name in enumerate(names)
    )
    table = quote(model._meta.db_table)
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {', '.join(changes)} FROM {_source()} WHERE {table}.{same_id}",
            [_as_json(model, names, _values(instances, names))],
        )


def _values(instances: Sequence[Model], names: Sequence[str]) -> Rows:
    fields: list[Any] = [instances[0]._meta.get_field(name) for name in names]
    return list(map(attrgetter(*(field.attname for field in fields)), instances))


def _column(model: type[Model], name: str) -> str:
    field: Any = model._meta.get_field(name)
    return connection.ops.quote_name(field.column)


def _source() -> str:
    if connection.vendor == "sqlite":
        return "(SELECT value AS sweeps_row FROM json_each(%s))"
    return "jsonb_array_elements(%s::jsonb) AS sweeps_row"


def _item(field: Any, place: int) -> str:
    """SQL for the value at this place in a row of `_source`."""
    if connection.vendor == "sqlite":
        return f"json_extract(sweeps_row, '$[{place}]')"
    # Drop the type's length, or the cast would truncate a value that is too long.
    kind = str(field.cast_db_type(connection)).partition("(")[0]
    return f"(sweeps_row ->> {place})::{kind}"


def _as_json(model: type[Model], names: Sequence[str], rows: Rows) -> str:
    adapt = connection.ops.adapt_datetimefield_value  # Once: `connection` is slow to look up.
    converters: dict[int, Callable[[Any], str]] = {
        place: json.dumps if isinstance(field, JSONField) else lambda time: str(adapt(time))
        for place, field in enumerate(map(model._meta.get_field, names))
        if isinstance(field, JSONField | DateTimeField)
    }
    lists = [list(row) for row in rows]
    for place, convert in converters.items():
        for row in lists:
            row[place] = None if row[place] is None else convert(row[place])
    return json.dumps(lists)
