"""Compare two large sets of rows in one pass over each.

Under row-level security a join on a record's key uses no hash, so `probed` searches an index for
every row. Grouping a union takes a fraction of that time, whatever the planner's estimates are.
"""

from typing import Any

from django.db import connection
from django.db.models import QuerySet

from sweeps.db.sql.statements import select


def overlaps(first: QuerySet[Any], second: QuerySet[Any]) -> list[tuple[Any, int, int, str | None]]:
    """Both are a `values_list` of a group, a key, a flag and a value. A key's flags are added up.

    Returns a row per group and sum of flags, with the number of keys and their least value as text.
    """
    keys = "SELECT part, SUM(flag) AS flags, MIN(value) AS low FROM found GROUP BY part, name"
    return _ask(
        first,
        second,
        "SELECT part, CAST(flags AS integer), COUNT(*), CAST(MIN(low) AS text)"
        f" FROM ({keys}) AS keyed GROUP BY part, flags",
    )


def keys_flagged(first: QuerySet[Any], second: QuerySet[Any], flags: int, most: int) -> list[Any]:
    """For querysets as in `overlaps`: the groups and keys whose flags add up to this."""
    having = f"HAVING SUM(flag) = {flags:d} LIMIT {most:d}"
    return _ask(first, second, f"SELECT part, name FROM found GROUP BY part, name {having}")


def _ask(first: QuerySet[Any], second: QuerySet[Any], question: str) -> list[Any]:
    one, other = select(first.order_by()), select(second.order_by())
    found = f"WITH found (part, name, flag, value) AS ({one.text} UNION ALL {other.text})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # The default would spill to disk at 50,000 rows.
            cursor.execute("SET LOCAL work_mem = '32MB'")
        cursor.execute(f"{found} {question}", [*one.params, *other.params])
        return list(cursor.fetchall())
