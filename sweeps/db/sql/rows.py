"""Set-based reads, locks and writes for actions. Most are quicker when given an id list."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

from django.db import connection
from django.db.models import Expression, F, Model, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from sweeps.db.sql.compiling import compiled
from sweeps.db.sql.lists import among, id_list, listed
from sweeps.db.sql.statements import Statement, insert, select, update

M = TypeVar("M", bound=Model)
Sql: TypeAlias = Expression | Subquery | F

_ALWAYS = Q()


def insert_from(
    model: type[Model], source: QuerySet[Any], *, ignore_conflicts: bool = False, **values: Any
) -> int:
    """Insert a row of `model` per row of `source`, and return how many were inserted."""
    if _is_empty(source):
        return 0
    statement = insert(model, source, **values)
    return (statement.ignoring_conflicts() if ignore_conflicts else statement).run()


def inserted_from(model: type[M], source: QuerySet[Any], **values: Any) -> QuerySet[M]:
    """Like `insert_from`, for a caller that needs the new rows."""
    made = [] if _is_empty(source) else insert(model, source, **values).returning("id").run()
    return id_list(model, (pk for (pk,) in made))


def updated(rows: QuerySet[Any], guard: Q, columns: Sequence[str], **values: Any) -> list[Any]:
    """Update the rows that `guard` matches, and return the `columns` of each.

    Rows are updated in no set order, so to avoid deadlocks the caller must have locked them or
    their parents. `guard` must use only the row's own fields, so that it is tested again after a
    lock wait.
    """
    if (pks := listed(rows)) is not None:
        return _update_listed(rows.model, guard, tuple(columns), pks=pks, **values) if pks else []
    if rows.query.count_active_tables() > 1:  # The ORM would move the guard into a subquery.
        rows = rows.model._base_manager.filter(pk__in=rows.values("pk"))
    return update(rows.filter(guard), **values).returning(*columns).run()


def changed(rows: QuerySet[M], guard: Q, **values: Any) -> QuerySet[M]:
    """Like `updated`, but returns the updated rows as an id list."""
    return id_list(rows.model, (pk for (pk,) in updated(rows, guard, ["id"], **values)))


def assign(rows: QuerySet[Any], **values: Any) -> None:
    """Like `update`, with cached SQL for an id list. The caller must have locked the rows."""
    updated(rows, _ALWAYS, ["id"], **values)


@compiled
def _update_listed(
    model: type[Model], guard: Q, columns: tuple[str, ...], *, pks: list[Any], **values: Any
) -> Statement[list[Any]]:
    return update(model._base_manager.filter(among("pk", pks), guard), **values).returning(*columns)


def _is_empty(rows: QuerySet[Any]) -> bool:
    return rows.query.is_empty() or listed(rows) == []


def pks_of(rows: QuerySet[Any]) -> list[Any]:
    """The rows' ids. An id list needs no query, so some of its rows may no longer exist."""
    pks = listed(rows)
    return list(rows.values_list("pk", flat=True)) if pks is None else pks


def matching(rows: QuerySet[M], *conditions: Any, **where: Any) -> QuerySet[M]:
    """The rows that match now, as an id list. Unlike a filter, it keeps rows that change later.

    Pass only constant conditions: when `rows` is an id list, SQL is cached for each condition.
    """
    return _matching(rows, Q(*conditions, **where), lock=False)


def locked(rows: QuerySet[M], *conditions: Any, **where: Any) -> QuerySet[M]:
    """Like `matching`, and locks the rows in id order."""
    return _matching(rows, Q(*conditions, **where), lock=True)


def locked_parents(model: type[M], rows: QuerySet[Any], path: str) -> QuerySet[M]:
    """Lock the rows of `model` that `path` leads to. Parents are always locked before children."""
    if (pks := listed(rows)) is None:
        return locked(model._default_manager.filter(pk__in=rows.values(path)))
    return id_list(model, _lock_parents(model, rows.model, path, pks=pks) if pks else [])


def probed(rows: QuerySet[Any]) -> Q:
    """Like `Exists`, but forces an index search for each outer row.

    PostgreSQL turns `EXISTS` into a join. Under row-level security a join on a cast can use no
    index, and if the planner expected few outer rows, it scans the whole table for each.
    """
    return Q(IsNull(Subquery(rows.order_by().values("pk")[:1]), False))


def _matching(rows: QuerySet[M], condition: Q, *, lock: bool) -> QuerySet[M]:
    pks = listed(rows)
    if pks is None or rows.query.annotations:
        pks = list(in_id_order(rows.filter(condition), lock=lock))
    elif pks:
        pks = _matching_ids(rows.model, condition, lock, pks=pks)
    return id_list(rows.model, pks)


def in_id_order(
    rows: QuerySet[Any], *, lock: bool, skip_locked: bool = False
) -> QuerySet[Any, Any]:
    """The rows' ids, in order. Transactions that all lock in id order cannot deadlock."""
    rows = rows.select_for_update(skip_locked=skip_locked, of=("self",)) if lock else rows
    return rows.order_by("pk").values_list("pk", flat=True)


@compiled
def _matching_ids(
    model: type[Model], condition: Q, lock: bool, *, pks: list[Any]
) -> Statement[list[Any]]:
    return select(in_id_order(model._base_manager.filter(among("pk", pks), condition), lock=lock))


@compiled
def _lock_parents(
    model: type[Model], child: type[Model], path: str, *, pks: list[Any]
) -> Statement[list[Any]]:
    children = child._base_manager.filter(among("pk", pks))
    parents = model._default_manager.filter(pk__in=children.values(path))
    return select(in_id_order(parents, lock=True))


def try_lock(name: str) -> bool:
    """Take an advisory lock until the transaction ends. False if another transaction has it.

    On SQLite the transaction is the only writer anyway.
    """
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        return bool(cursor.fetchone()[0])
