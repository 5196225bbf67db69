"""What the ORM cannot write, or takes longer to build than the database takes to run.

This is the only package that relies on Django's query compiler; tests pin what it needs. All of
it works on SQLite and PostgreSQL alike.
"""

from sweeps.db.sql.caseless import containing, equal_to, in_any_case
from sweeps.db.sql.compiling import compiled
from sweeps.db.sql.inserts import insert_rows
from sweeps.db.sql.lists import among, listed, looked_up
from sweeps.db.sql.rows import (
    M,
    Sql,
    changed,
    fetch,
    in_id_order,
    insert_from,
    inserted_from,
    load,
    locked,
    locked_parents,
    matching,
    pks_of,
    probed,
    try_lock,
    updated,
)
from sweeps.db.sql.statements import (
    Statement,
    any_row,
    delete,
    has_plain_manager,
    insert,
    select,
    update,
)

__all__ = [
    "M",
    "Sql",
    "Statement",
    "among",
    "any_row",
    "changed",
    "compiled",
    "containing",
    "delete",
    "equal_to",
    "fetch",
    "has_plain_manager",
    "in_any_case",
    "in_id_order",
    "insert",
    "insert_from",
    "insert_rows",
    "inserted_from",
    "listed",
    "load",
    "locked",
    "locked_parents",
    "looked_up",
    "matching",
    "pks_of",
    "probed",
    "select",
    "try_lock",
    "update",
    "updated",
]
