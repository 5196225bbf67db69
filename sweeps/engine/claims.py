"""Lock a pass's records, and test its rule again once they are locked."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet

from sweeps.db import sql
from sweeps.db.sql import Statement, among, any_row, compiled, in_id_order, select
from sweeps.declare.context import Context
from sweeps.declare.due import Variant
from sweeps.declare.passes import Pass
from sweeps.declare.record_types import follow
from sweeps.engine import selection
from sweeps.scheduling import routing


def lock(
    pass_: Pass, workspace_id: int | None, keys: Collection[str], *, skip_locked: bool = True
) -> list[Any]:
    """Lock the rule's parent rows, then the records, and return the ids that were locked."""
    wanted = {"workspace_id": workspace_id, "pks": pass_.record_type.pks(keys)}
    parents = _lock_parents(pass_, skip_locked, **wanted) if pass_.due.lock else None
    return _lock_records(pass_, skip_locked, parents=parents, **wanted)


def connections(pass_: Pass, pks: list[Any]) -> dict[Any, int | None]:
    """Map the records' ids to their connections' ids."""
    return (
        dict(_connections(pass_, pks=pks)) if pass_.service.has_connections else dict.fromkeys(pks)
    )


def still_due(pass_: Pass, pks: list[Any], context: Context) -> dict[str, str]:
    """Test the whole rule, and map the keys of the records that are still due to their refs.

    This is separate from `lock`, because a locking statement sees other tables as they were before
    it took its locks.
    """
    due = pass_.due
    if due.is_fully_cacheable:
        return dict(_still_due(pass_, due.variant(context), pks=pks, **due.times(context)))
    return dict(_pending_refs(pass_, due.records(context), pks))


def any_due(pass_: Pass, pks: list[Any], context: Context) -> bool:
    """Quicker than `still_due`, for a caller that needs no refs."""
    if pass_.due.is_fully_cacheable:
        return _any_due(pass_, pass_.due.variant(context), pks=pks, **pass_.due.times(context))
    return _pending(pass_, pass_.due.records(context), pks).exists()


def refs(pass_: Pass, pks: list[Any]) -> dict[str, str]:
    """Map the records' keys to their refs, whether or not the records are due."""
    return dict(_refs(pass_, pks=pks))


def parents(pass_: Pass, keys: Collection[str]) -> dict[str, Any]:
    """Map each key to the id of the parent row that the rule locks."""
    return dict(_parents(pass_, pks=pass_.record_type.pks(keys)))


def fetch(pass_: Pass, key: str) -> Any:
    return fetch_all(pass_, [key])[0]


def fetch_all(pass_: Pass, keys: Collection[str]) -> list[Any]:
    """The records, in the order of their keys."""
    pks = pass_.record_type.pks(keys)
    found = {each.pk: each for each in sql.fetch_all(pass_.due.model, pks)}
    # For a record that is gone, `get` raises the usual error.
    return [found.get(pk) or pass_.due.model._default_manager.get(pk=pk) for pk in pks]


def _records(pass_: Pass, workspace_id: int | None, pks: list[Any]) -> QuerySet[Any]:
    records = pass_.due.model._default_manager.filter(among("pk", pks))
    return pass_.record_type.within(records, workspace_id)


@compiled
def _lock_parents(pass_: Pass, skip_locked: bool, **wanted: Any) -> Statement[list[Any]]:
    records, path = _records(pass_, **wanted), str(pass_.due.lock)
    parents = follow(records.model, path).related_model._base_manager
    of_records = parents.filter(pk__in=records.values(path))
    locking = select(in_id_order(of_records, lock=True, skip_locked=skip_locked))
    return locking.also_reading(records.model)


@compiled
def _lock_records(
    pass_: Pass, skip_locked: bool, *, parents: list[Any] | None, **wanted: Any
) -> Statement[list[Any]]:
    records = _records(pass_, **wanted)
    if (path := pass_.due.lock) and parents is not None:
        records = records.filter(among(path, parents) | Q(**{f"{path}__isnull": True}))
    return select(in_id_order(records, lock=True, skip_locked=skip_locked))


def _pending(pass_: Pass, due: QuerySet[Any], pks: list[Any]) -> QuerySet[Any]:
    return selection.unreported(pass_, due).filter(among("pk", pks))


def _pending_refs(pass_: Pass, due: QuerySet[Any], pks: list[Any]) -> QuerySet[Any, Any]:
    return pass_.record_type.keys_and_refs(selection.oldest_first(pass_, _pending(pass_, due, pks)))


@compiled
def _any_due(
    pass_: Pass, variant: Variant, *, pks: list[Any], **times: datetime
) -> Statement[bool]:
    return any_row(_pending(pass_, pass_.due.cacheable(variant, **times), pks))


@compiled
def _still_due(
    pass_: Pass, variant: Variant, *, pks: list[Any], **times: datetime
) -> Statement[list[Any]]:
    return select(_pending_refs(pass_, pass_.due.cacheable(variant, **times), pks))


@compiled
def _refs(pass_: Pass, *, pks: list[Any]) -> Statement[list[Any]]:
    records = pass_.due.model._default_manager.filter(among("pk", pks))
    return select(pass_.record_type.keys_and_refs(records))


@compiled
def _parents(pass_: Pass, *, pks: list[Any]) -> Statement[list[Any]]:
    records = pass_.due.model._default_manager.filter(among("pk", pks))
    return select(records.values_list(pass_.record_type.key_sql, str(pass_.due.lock)))


@compiled
def _connections(pass_: Pass, *, pks: list[Any]) -> Statement[list[Any]]:
    records = routing.routed(pass_, pass_.due.model._default_manager.filter(among("pk", pks)))
    return select(records.values_list("pk", F("sweeps_connection")))
