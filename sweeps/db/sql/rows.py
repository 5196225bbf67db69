"""Set-based steps that actions are made of."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from django.db import connection
from django.db.models import Expression, F, Model, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from sweeps.db.sql.compiling import compiled
from sweeps.db.sql.lists import among, listed
from sweeps.db.sql.statements import Statement, insert, select, update

M = TypeVar("M", bound=Model)
Sql: TypeAlias = Expression | Subquery | F


def insert_from(
    model: type[Model], source: QuerySet[Any], *, ignore_conflicts: bool = False, **values: Any
) -> int:
    """Run an `insert`, and return how many rows it made."""
    if _is_empty(source):
        return 0
    statement = insert(model, source, **values)
    return (statement.ignoring_conflicts() if ignore_conflicts else statement).run()


def inserted_from(model: type[M], source: QuerySet[Any], **values: Any) -> QuerySet[M]:
    """Like `insert_from`, for a caller that needs the new rows."""
    made = [] if _is_empty(source) else insert(model, source, **values).returning("id").run()
    return _naming(model, (pk for (pk,) in made))


def updated(rows: QuerySet[Any], guard: Q, columns: Sequence[str], **values: Any) -> list[Any]:
    """Update the rows that `guard` matches, and return these columns of each.

    It saves locking them first, but takes them in no set order, so the caller must hold them or
    their parents. The guard names the row's own fields, and so is tested again after any wait.
    """
    if (pks := listed(rows)) is not None:
        return _update_listed(rows.model, guard, tuple(columns), pks=pks, **values) if pks else []
    if rows.query.count_active_tables() > 1:  # The ORM would move the guard into a subquery.
        rows = rows.model._base_manager.filter(pk__in=rows.values("pk"))
    return update(rows.filter(guard), **values).returning(*columns).run()


def changed(rows: QuerySet[M], guard: Q, **values: Any) -> QuerySet[M]:
    """Like `updated`, and returns a queryset that only names them."""
    return _naming(rows.model, (pk for (pk,) in updated(rows, guard, ["id"], **values)))


@compiled
def _update_listed(
    model: type[Model], guard: Q, columns: tuple[str, ...], *, pks: list[Any], **values: Any
) -> Statement[list[Any]]:
    return update(model._base_manager.filter(among("pk", pks), guard), **values).returning(*columns)


def _naming(model: type[M], pks: Iterable[Any]) -> QuerySet[M]:
    return model._default_manager.filter(among("pk", pks))


def _is_empty(rows: QuerySet[Any]) -> bool:
    return rows.query.is_empty() or listed(rows) == []


def pks_of(rows: QuerySet[Any]) -> list[Any]:
    """With no query, if the queryset only names them. Some may then no longer exist."""
    pks = listed(rows)
    return list(rows.values_list("pk", flat=True)) if pks is None else pks


def matching(rows: QuerySet[M], *conditions: Any, **where: Any) -> QuerySet[M]:
    """Those that match now, as a queryset that only names them.

    Unlike a filter, it still has them after they have been changed. Give it conditions that are
    constants: for rows that are only named, those are compiled once.
    """
    return _named(rows, Q(*conditions, **where), lock=False)


def locked(rows: QuerySet[M], *conditions: Any, **where: Any) -> QuerySet[M]:
    """Like `matching`, and locks them in id order."""
    return _named(rows, Q(*conditions, **where), lock=True)


def locked_parents(model: type[M], rows: QuerySet[Any], path: str) -> QuerySet[M]:
    """Lock the rows of `model` that `path` leads to, as everyone does before their children."""
    if (pks := listed(rows)) is None:
        return locked(model._default_manager.filter(pk__in=rows.values(path)))
    return _naming(model, _lock_parents(model, rows.model, path, pks=pks) if pks else [])


def probed(rows: QuerySet[Any]) -> Q:
    """Like `Exists`, but looked up by index for each outer row.

    PostgreSQL makes a join of `EXISTS`. Under row-level security a join on a cast can use no index,
    and where few rows were expected, it reads the whole table for each.
    """
    return Q(IsNull(Subquery(rows.order_by().values("pk")[:1]), False))


def fetch(model: type[M], pk: Any) -> M:
    """Like `get`, which it leaves to raise."""
    found: list[M] = _instances(model, pks=[pk])
    return found[0] if found else model._default_manager.get(pk=pk)


def load(instance: Model, *names: str) -> None:
    """Read what these foreign keys lead to, in a third of the time that touching them takes."""
    for name in names:
        field: Any = instance._meta.get_field(name)
        if not field.is_cached(instance):
            setattr(instance, name, fetch(field.related_model, getattr(instance, field.attname)))


@compiled
def _instances(model: type[Model], *, pks: list[Any]) -> Statement[list[Any]]:
    return select(model._default_manager.filter(among("pk", pks)))


def _named(rows: QuerySet[M], condition: Q, *, lock: bool) -> QuerySet[M]:
    pks = listed(rows)
    if pks is None or rows.query.annotations:
        pks = list(in_id_order(rows.filter(condition), lock=lock))
    elif pks:
        pks = _among_listed(rows.model, condition, lock, pks=pks)
    return _naming(rows.model, pks)


def in_id_order(
    rows: QuerySet[Any], *, lock: bool, skip_locked: bool = False
) -> QuerySet[Any, Any]:
    """Their ids. Rows that everyone locks in one order cannot deadlock."""
    rows = rows.select_for_update(skip_locked=skip_locked, of=("self",)) if lock else rows
    return rows.order_by("pk").values_list("pk", flat=True)


@compiled
def _among_listed(
    model: type[Model], condition: Q, lock: bool, *, pks: list[Any]
) -> Statement[list[Any]]:
    return select(in_id_order(model._base_manager.filter(among("pk", pks), condition), lock=lock))


@compiled
def _lock_parents(
    model: type[Model], child: type[Model], path: str, *, pks: list[Any]
) -> Statement[list[Any]]:
    children = child._base_manager.filter(among("pk", pks))
    return select(
        in_id_order(model._default_manager.filter(pk__in=children.values(path)), lock=True)
    )


def try_lock(name: str) -> bool:
    """Hold a name until the transaction ends. False if another transaction has it.

    On SQLite the transaction is the only writer anyway.
    """
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        return bool(cursor.fetchone()[0])
