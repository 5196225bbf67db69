"""Write the audit log and queue its webhooks, in the transaction of the change itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Model, QuerySet

from sweeps.db.sql import (
    Statement,
    among,
    compiled,
    id_list,
    insert,
    insert_from,
    insert_rows,
    inserted_from,
    listed,
    select,
)
from sweeps.declare.context import Context
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import record_type
from sweeps.journal import outbox
from sweeps.models import Event


def record(records: QuerySet[Any], kind: str, context: Context, payload: Any = None) -> None:
    """Write an event per record, in the queryset's order and in one statement.

    `payload` is a dictionary, or an expression over the records such as `JSONObject`.
    """
    type_, pks = record_type(records.model), listed(records)
    run_id = context.run and context.run.pk
    values = {"payload": payload or {}, "run": run_id, **_common(kind, context)}
    if pks == []:
        return
    if outbox.may_want(kind):
        outbox.queue(
            inserted_from(Event, records, **_record_fields(type_), **values), kind, context
        )
    elif pks is not None and isinstance(values["payload"], dict) and not records.query.annotations:
        _record_listed(type_, tuple(records.query.order_by), pks=pks, **values)
    else:
        insert_from(Event, records, **_record_fields(type_), **values)


def _record_fields(type_: RecordType) -> dict[str, Any]:
    return {
        "workspace": type_.workspace_sql,
        "record_type": type_.label,
        "record_id": type_.key_sql,
        "record_ref": type_.ref_sql,
    }


@compiled
def _record_listed(
    type_: RecordType, order: tuple[Any, ...], *, pks: list[Any], **values: Any
) -> Statement[int]:
    records = type_.model._base_manager.filter(among("pk", pks)).order_by(*order)
    return insert(Event, records, **_record_fields(type_), **values)


def record_each(
    model: type[Model], payloads: Sequence[tuple[Any, Any]], kind: str, context: Context
) -> None:
    """Write an event per pair of a record's id and a payload, in order and in one statement."""
    if not payloads:
        return
    type_ = record_type(model)
    names = {pk: rest for pk, *rest in _names(type_, pks=[pk for pk, _ in payloads])}
    written = insert_rows(
        Event,
        ("workspace", "record_id", "record_ref", "payload"),
        [(*names[pk], payload) for pk, payload in payloads],
        record_type=type_.label,
        run=context.run and context.run.pk,
        **_common(kind, context),
    )
    if outbox.may_want(kind):
        outbox.queue(id_list(Event, written), kind, context)


@compiled
def _names(type_: RecordType, *, pks: list[Any]) -> Statement[list[Any]]:
    records = type_.model._base_manager.filter(among("pk", pks)).order_by()
    return select(records.values_list("pk", type_.workspace_sql, type_.key_sql, type_.ref_sql))


def record_one(instance: Model, kind: str, context: Context, payload: Any = None) -> None:
    record(type(instance)._base_manager.filter(pk=instance.pk), kind, context, payload)


def record_named(
    type_: RecordType,
    workspace_id: int | None,
    refs: Mapping[str, str],
    kind: str,
    context: Context,
) -> None:
    """Write an event per key in `refs`, for records that may no longer exist. Queue no webhook."""
    same = {"workspace": workspace_id, "record_type": type_.label, **_common(kind, context)}
    run_id = context.run and context.run.pk
    insert_rows(Event, ["record_id", "record_ref"], [*refs.items()], run=run_id, **same)


def _common(kind: str, context: Context) -> dict[str, Any]:
    """The fields that all events share. Also notes the kind in `context.events`."""
    context.events.append(kind)
    return {"kind": kind, "at": context.now, "actor": context.actor, "reason": context.reason}
