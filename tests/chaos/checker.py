"""Run the SQL in `checks/`, which shares no code with the product.

In those files a line `-- name: The promise.` starts a query, whose rows each break that promise.
"""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "checks"


class Query(NamedTuple):
    name: str
    promise: str
    sql: str


def read(path):
    _, *parts = re.split(r"^-- ([a-z_]+): (.+)\n", path.read_text(), flags=re.MULTILINE)
    return [Query(*parts[start : start + 3]) for start in range(0, len(parts), 3)]


# These hold only once the sweeps have caught up, so they also tell when that is.
SETTLED = read(FOLDER / "settled.sql")
CHECKS = [check for path in sorted(FOLDER.glob("*.sql")) for check in read(path)]


def violations(connection, checks=CHECKS):
    found = {check: connection.execute(check.sql).fetchall() for check in checks}
    return {check: rows for check, rows in found.items() if rows}
