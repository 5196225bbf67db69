"""Store, retire and erase a workspace's connections. No event holds a credential."""

from collections.abc import Mapping
from typing import Any

from sweeps.db.sql import locked
from sweeps.declare.context import Context
from sweeps.declare.passes import all_passes
from sweeps.engine import outages
from sweeps.engine.job import LaneId
from sweeps.journal import events
from sweeps.models import Connection, Operation
from sweeps.models.owned import save_new
from sweeps.models.progress import OperationQuerySet
from sweeps.problems import Problem, Taken


def save(
    connection: Connection, values: Mapping[str, Any], context: Context, *, makes_current: bool
) -> None:
    """Store a new connection, or these values of a known one."""
    if makes_current:
        same = {"workspace": connection.workspace_id, "service": connection.service}
        for other in Connection.objects.current().filter(**same).exclude(pk=connection.pk):
            retire(other, context)
        values = {**values, "retired_at": None}
    if is_new := connection.pk is None:
        connection.created_at = context.now
    else:
        connection.refresh_from_db(from_queryset=connection.row.select_for_update())
    for name, value in values.items():
        setattr(connection, name, value)
    try:
        save_new(connection)
    except Taken:
        raise Problem(f"Somebody has just connected another {connection.service}.") from None
    limits = {"concurrency": connection.concurrency, "rate": connection.rate}
    events.record_one(connection, f"connection.{'added' if is_new else 'changed'}", context, limits)


def retire(connection: Connection, context: Context) -> None:
    """New records go elsewhere. Those that began with this connection still use it."""
    this = locked(connection.row, retired_at=None)
    this.update(retired_at=context.now)
    events.record(this, "connection.retired", context)


def erase(connection: Connection, context: Context) -> None:
    """Drop a retired connection's credentials. Its records then have no service to call."""
    this = locked(connection.row, retired_at__isnull=False)
    if not this.update(credentials=None):
        raise Problem(f"{connection} is in use. Remove it first.")
    events.record(this, "connection.erased", context)
    lane = LaneId(connection.workspace_id, connection_id=connection.pk)
    outages.forget_lane(connection.service, lane, "Its credentials were erased.", context)


def take_over(connection: Connection, context: Context, *, is_default_too: bool) -> None:
    """Record that it is the account that the default had, and move the unfinished calls to it."""
    calls = default_calls(connection.service, connection.workspace_id)
    calls.unfinished().update(connection=connection)
    connection.row.update(is_default_too=is_default_too)
    events.record_one(connection, "connection.took_over", context)


def default_calls(service: str, workspace_id: int) -> OperationQuerySet:
    names = [each.full_name for each in all_passes() if each.service.name == service]
    return Operation.objects.filter(pass_name__in=names, workspace=workspace_id, connection=None)
