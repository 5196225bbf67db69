"""Find the rules whose time is in a PostgreSQL column that has no zone.

Django makes no such column, but a model can be laid over one. It then reads the times as UTC, and
if the table's own application writes local time, records fall due hours early or late.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import connection
from django.db.models import DateTimeField, F
from django.db.models.functions import Coalesce, Greatest, Least

from sweeps.declare.passes import Pass
from sweeps.declare.record_types import follow

_WITHOUT_ZONE = """
SELECT name, attname FROM unnest(%s::text[]) AS name
JOIN pg_attribute ON attrelid = to_regclass(name) AND atttypid = 'timestamp'::regtype
"""


def without_zone(passes: Iterable[Pass]) -> list[tuple[Pass, Any]]:
    """Each pass with such a field. SQLite's columns do not say, so there it finds none."""
    if connection.vendor != "postgresql":
        return []
    fields = [(pass_, field) for pass_ in passes for field in _time_fields(pass_)]
    with connection.cursor() as cursor:
        cursor.execute(_WITHOUT_ZONE, [list({_table(field) for _, field in fields})])
        found = set(cursor.fetchall())
    return [(pass_, field) for pass_, field in fields if (_table(field), field.column) in found]


def _table(field: Any) -> str:
    return connection.ops.quote_name(field.model._meta.db_table)


def _time_fields(pass_: Pass) -> Iterator[Any]:
    for path in (*_paths(pass_.due.at), *_paths(pass_.due.sooner)):
        with suppress(FieldDoesNotExist, AttributeError):  # Another check reports a bad path.
            if isinstance(field := follow(pass_.due.model, path), DateTimeField):
                yield field


def _paths(at: Any) -> Iterator[str]:
    """Any other expression is taken to deal with the zone itself."""
    if isinstance(at, str | F):
        yield at if isinstance(at, str) else at.name  # type: ignore[attr-defined]
    elif isinstance(at, Coalesce | Greatest | Least):
        for each in at.get_source_expressions():
            yield from _paths(each)
