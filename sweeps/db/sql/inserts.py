"""Insert rows that were computed in Python, without making a model instance for each."""

import json
from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

from sweeps.db.sql.statements import insert_target


def insert_rows(
    model: type[Model], varying: Sequence[str], rows: Sequence[Sequence[int | str]], **same: Any
) -> None:
    """One statement for any number of rows, each of which has a value per `varying` field.

    The fields in `same` get that value in every row, and the others their defaults.
    """
    is_sqlite = connection.vendor == "sqlite"
    fields, into = insert_target(model, [*varying, *same])
    selected, params = [], []
    for field in fields:
        if field.name not in varying:
            selected.append("%s")
            value = same[field.name] if field.name in same else field.get_default()
            params.append(field.get_db_prep_save(value, connection))
        elif is_sqlite:
            selected.append(f"json_extract(value, '$[{varying.index(field.name)}]')")
        else:
            # Drop the type's length, or the cast would truncate a value that is too long.
            kind = str(field.cast_db_type(connection)).partition("(")[0]
            selected.append(f"(value ->> {varying.index(field.name)})::{kind}")
    source = "json_each(%s)" if is_sqlite else "jsonb_array_elements(%s::jsonb)"
    with connection.cursor() as cursor:
        text = f"{into} SELECT {', '.join(selected)} FROM {source}"
        cursor.execute(text, [*params, json.dumps(rows)])
