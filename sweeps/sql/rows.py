"""Set-based steps that actions are made of."""

from collections.abc import Hashable
from typing import Any, TypeAlias, TypeVar

from django.db import connection
from django.db.models import Expression, F, Model, QuerySet, Subquery

from sweeps.sql.compiling import compiled
from sweeps.sql.lists import among, listed
from sweeps.sql.statements import Statement, insert, select

M = TypeVar("M", bound=Model)
Sql: TypeAlias = Expression | Subquery | F


def insert_from(
    model: type[Model], source: QuerySet[Any], *, ignore_conflicts: bool = False, **values: Any
) -> int:
    """Run an `insert`, and return how many rows it made."""
    statement = insert(model, source, **values)
    if source.query.is_empty():
        return 0
    return (statement.ignoring_conflicts() if ignore_conflicts else statement).run()


def inserted_from(model: type[M], source: QuerySet[Any], **values: Any) -> QuerySet[M]:
    """Like `insert_from`, for a caller that needs the new rows."""
    statement = insert(model, source, **values).returning_ids()
    if source.query.is_empty():
        return model._default_manager.none()
    return model._default_manager.filter(among("pk", statement.run()))


def pks_of(rows: QuerySet[Any]) -> list[Any]:
    """With no query, if the queryset only names them. Some may then no longer exist."""
    pks = listed(rows)
    return list(rows.values_list("pk", flat=True)) if pks is None else pks


def locked(rows: QuerySet[M], **where: Hashable) -> QuerySet[M]:
    """Lock the rows that match `where`, in id order, and return a queryset that only names them.

    Unlike the original, it still matches them after they have been changed.
    """
    pks = listed(rows)
    if pks is None:
        ours = list(_locking(rows.filter(**where)))
    else:
        ours = _lock_listed(rows.model, tuple(where.items()), pks=pks)
    return rows.model._default_manager.filter(among("pk", ours))


def _locking(rows: QuerySet[Any]) -> QuerySet[Any, Any]:
    return rows.order_by("pk").select_for_update(of=("self",)).values_list("pk", flat=True)


@compiled
def _lock_listed(
    model: type[Model], where: tuple[Any, ...], *, pks: list[Any]
) -> Statement[list[Any]]:
    return select(_locking(model._base_manager.filter(among("pk", pks), *where)))


def try_lock(name: str) -> bool:
    """Hold a name until the transaction ends. False if another transaction has it.

    On SQLite the transaction is the only writer anyway.
    """
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        return bool(cursor.fetchone()[0])
