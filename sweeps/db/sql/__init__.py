"""SQL that the ORM cannot write, or takes longer to build than the database takes to run.

This is the only package that relies on Django's query compiler; tests pin what it needs. All of
it works on SQLite and PostgreSQL alike. An "id list" is a queryset whose only condition is a list
of primary keys. These functions read its ids without a query.

Relying on the compiler pays. Without `@compiled`, the benchmark's `recovery` takes 1.4 times as
long, and `carts` 1.5 times. With the ORM's bulk methods for `writes`, `recovery` takes 1.5 times.
"""

from sweeps.db.sql.caseless import containing, equal_to, in_any_case
from sweeps.db.sql.compiling import compiled
from sweeps.db.sql.instances import fetch_all, load_all
from sweeps.db.sql.lists import among, id_list, listed, looked_up
from sweeps.db.sql.overlaps import keys_flagged, overlaps
from sweeps.db.sql.rows import (
    M,
    Sql,
    assign,
    changed,
    in_id_order,
    insert_from,
    inserted_from,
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
from sweeps.db.sql.writes import insert_all, insert_rows, update_all
