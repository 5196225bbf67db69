"""Insert rows that were worked out in Python, without making a model instance for each."""

import json
from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model


def insert_rows(
    model: type[Model], varying: Sequence[str], rows: Sequence[Sequence[int | str]], **same: Any
) -> None:
    """One statement for any number of rows, each of which has a value per `varying` field.

    The fields in `same` get that value in every row, and the others their defaults.
    """
    is_sqlite = connection.vendor == "sqlite"
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    if unknown := {*varying, *same} - {field.name for field in fields}:
        raise TypeError(f"{model.__name__} has no field named {', '.join(sorted(unknown))}.")
    selected, params = [], []
    for field in fields:
        if field.name not in varying:
            selected.append("%s")
            value = same[field.name] if field.name in same else field.get_default()
            params.append(field.get_db_prep_save(value, connection))
        elif is_sqlite:
            selected.append(f"json_extract(value, '$[{varying.index(field.name)}]')")
        else:
            # Without its length, or the cast would cut a value that is too long.
            kind = str(field.cast_db_type(connection)).partition("(")[0]
            selected.append(f"(value ->> {varying.index(field.name)})::{kind}")
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    source = "json_each(%s)" if is_sqlite else "jsonb_array_elements(%s::jsonb)"
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {quote(model._meta.db_table)} ({columns})"
            f" SELECT {', '.join(selected)} FROM {source}",
            [*params, json.dumps(rows)],
        )
