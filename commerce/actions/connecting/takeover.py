"""Move a workspace's records from the default connection to its own, which is the same account."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from commerce import services
from commerce.actions.connecting.accounts import Account
from commerce.facts import connections as bindings
from commerce.models import Hold, Order, Payment
from sweeps import Context, Service
from sweeps.toolkit.actions import connections
from sweeps.toolkit.db import scope
from sweeps.toolkit.models import Connection, Owned
from sweeps.toolkit.passes import Binding

_BOUND: dict[str, list[tuple[type[Owned], Binding]]] = {
    services.ACCOUNTING.name: [(Payment, bindings.PAYMENT), (Order, bindings.BILLING)],
    services.FULFILLMENT.name: [(Order, bindings.DELIVERY)],
    services.SUPPLIER.name: [(Hold, bindings.LEASE)],
}


def is_due(
    workspace_id: int, service: Service, account: Account, earlier: Sequence[Connection]
) -> bool:
    """Whether the account is the default's, or is the first that the records have ever had."""
    if services.has_default(service.name.lower()):
        return account.is_the_default(service, workspace_id)
    if earlier or connections.default_calls(service.name, workspace_id).exists():
        return False
    answered = Payment.objects.filter(workspace=workspace_id, read_at__isnull=False)
    return service is not services.ACCOUNTING or not answered.exists()


def take_over(connection: Connection, context: Context) -> None:
    _move(connection)
    has_default = services.has_default(connection.service.lower())
    connections.take_over(connection, context, is_default_too=has_default)
    # A payment may have been stored meanwhile, by a transaction that did not see the connection.
    transaction.on_commit(partial(_move, connection))


def left_with_default(workspace_id: int, service: str) -> int:
    """How many of the workspace's records began with the default connection."""
    return sum(rows.count() for rows, _ in _with_default(workspace_id, service))


def _move(connection: Connection) -> None:
    with scope.within(connection.workspace_id):
        for rows, field in _with_default(connection.workspace_id, connection.service):
            rows.update(**{field: connection})


def _with_default(workspace_id: int, service: str) -> list[tuple[QuerySet[Any], str]]:
    found: list[tuple[QuerySet[Any], str]] = []
    for model, binding in _BOUND[service]:
        rows = model._default_manager.filter(workspace=workspace_id, **{binding.path: None})
        found.append((rows.filter(binding.once) if binding.once else rows, binding.path))
    return found
