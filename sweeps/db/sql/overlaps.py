"""Compare two large sets of rows in one pass over each.

Under row-level security a join on a record's key uses no hash, so `probed` searches an index for
every row. These statements take a fraction of that time, whatever the planner's estimates are.
"""

from typing import Any

from django.db import connection
from django.db.models import QuerySet

from sweeps.db.sql.statements import select

_KEYED = {
    # PostgreSQL never runs a full join as a loop, and it is a quarter faster than grouping.
    "postgresql": """
        SELECT COALESCE(a.part::bigint, b.part::bigint), COALESCE(a.name, b.name),
            COALESCE(a.flag, 0) + COALESCE(b.flag, 0), a.value
        FROM a FULL JOIN b
        ON (a.name, COALESCE(a.part::bigint, 0)) = (b.name, COALESCE(b.part::bigint, 0))
    """,
    "sqlite": """
        SELECT part, name, SUM(flag), MIN(value)
        FROM (SELECT * FROM a UNION ALL SELECT *, NULL FROM b) GROUP BY part, name
    """,
}


def overlaps(first: QuerySet[Any], second: QuerySet[Any]) -> list[tuple[Any, int, int, str | None]]:
    """Both are a `values_list` of a workspace, a key and a flag, and `first` has a value too.

    A key's flags are added up. Returns a row per workspace and sum of flags, with the number of
    keys and their least value as text.
    """
    columns = "part, CAST(flags AS integer), COUNT(*), CAST(MIN(value) AS text)"
    return _ask(first, second, f"SELECT {columns} FROM keyed GROUP BY part, flags")


def keys_flagged(first: QuerySet[Any], second: QuerySet[Any], flags: int, most: int) -> list[Any]:
    """For querysets as in `overlaps`: the workspaces and keys whose flags add up to this."""
    question = f"SELECT part, name FROM keyed WHERE flags = {flags:d} LIMIT {most:d}"
    return _ask(first, second, question)


def _ask(first: QuerySet[Any], second: QuerySet[Any], question: str) -> list[Any]:
    one, other = select(first.order_by()), select(second.order_by())
    tables = (
        f"WITH a (part, name, flag, value) AS ({one.text}), b (part, name, flag) AS ({other.text}),"
        f" keyed (part, name, flags, value) AS ({_KEYED[connection.vendor]})"
    )
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # The default would spill to disk at 50,000 rows.
            cursor.execute("SET LOCAL work_mem = '32MB'")
        cursor.execute(f"{tables} {question}", [*one.params, *other.params])
        return list(cursor.fetchall())
