"""Lock a pass's records, and test its rule again once they are ours."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Model, Q, QuerySet

from sweeps.context import Context
from sweeps.declarations import Pass
from sweeps.engine import selection
from sweeps.registry import follow
from sweeps.sql import Statement, among, compiled, select


def lock(
    pass_: Pass, workspace_id: int | None, keys: Collection[str], *, skip_locked: bool = True
) -> list[Any]:
    """Lock the rule's parent rows, then the records, and return the ids that are ours."""
    wanted = {"home": workspace_id, "pks": pass_.record_type.pks(keys)}
    parents = _lock_parents(pass_, skip_locked, **wanted) if pass_.due.lock else None
    return _lock_records(pass_, skip_locked, parents=parents, **wanted)


def still_due(pass_: Pass, pks: list[Any], context: Context) -> dict[str, str]:
    """Test the whole rule, and return the keys and names of the records that pass.

    It is a statement of its own because a locking statement sees other tables as they were
    before it took its locks.
    """
    if pass_.due.is_fixed:
        grace = pass_.due.grace(context)
        return dict(_still_due(pass_, grace, pks=pks, cutoff=context.now - grace))
    return dict(_named(pass_, pass_.due.records(context), pks))


def refs(pass_: Pass, pks: list[Any]) -> dict[str, str]:
    """The same, whether or not they are due."""
    return dict(_refs(pass_, pks=pks))


def fetch(pass_: Pass, key: str) -> Any:
    [record] = _fetch(pass_.due.model, pks=pass_.record_type.pks([key]))
    return record


def _records(pass_: Pass, home: int | None, pks: list[Any]) -> QuerySet[Any]:
    return pass_.record_type.within(pass_.due.model._default_manager.filter(among("pk", pks)), home)


def _locking(rows: QuerySet[Any], skip_locked: bool) -> Statement[list[Any]]:
    locking = rows.order_by("pk").select_for_update(skip_locked=skip_locked, of=("self",))
    return select(locking.values_list("pk", flat=True))


@compiled
def _lock_parents(pass_: Pass, skip_locked: bool, **wanted: Any) -> Statement[list[Any]]:
    records, path = _records(pass_, **wanted), str(pass_.due.lock)
    parents = follow(records.model, path).related_model._base_manager
    locking = _locking(parents.filter(pk__in=records.values(path)), skip_locked)
    return locking.also_reading(records.model)


@compiled
def _lock_records(
    pass_: Pass, skip_locked: bool, *, parents: list[Any] | None, **wanted: Any
) -> Statement[list[Any]]:
    records = _records(pass_, **wanted)
    if (path := pass_.due.lock) and parents is not None:
        records = records.filter(among(path, parents) | Q(**{f"{path}__isnull": True}))
    return _locking(records, skip_locked)


def _named(pass_: Pass, due: QuerySet[Any], pks: list[Any]) -> QuerySet[Any, Any]:
    ours = selection.unreported(pass_, due).filter(among("pk", pks))
    return pass_.record_type.keys_and_refs(selection.oldest_first(pass_, ours))


@compiled
def _still_due(
    pass_: Pass, grace: timedelta, *, pks: list[Any], cutoff: datetime
) -> Statement[list[Any]]:
    return select(_named(pass_, pass_.due.fixed_part(grace, cutoff), pks))


@compiled
def _refs(pass_: Pass, *, pks: list[Any]) -> Statement[list[Any]]:
    records = pass_.due.model._default_manager.filter(among("pk", pks))
    return select(pass_.record_type.keys_and_refs(records))


@compiled
def _fetch(model: type[Model], *, pks: list[Any]) -> Statement[list[Any]]:
    return select(model._default_manager.filter(among("pk", pks)))
