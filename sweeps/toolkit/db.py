"""For queries and actions: row locks, set-based writes, and the scope of a transaction."""

from sweeps.db import scope
from sweeps.db.sql import (
    Sql,
    Statement,
    among,
    changed,
    compiled,
    equal_to,
    fetch,
    insert,
    insert_from,
    insert_rows,
    load,
    locked,
    locked_parents,
    looked_up,
    matching,
    pks_of,
    probed,
    select,
    try_lock,
    update,
    updated,
)
