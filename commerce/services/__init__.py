"""The outside services, each behind a small interface.

`settings.COMMERCE_SERVICES` gives the class and arguments of each service's default adapter, and
`own` builds the adapter of a workspace's own connection. Adapters never use the database. They
raise `Unavailable` when the outcome is unknown, `Refused` when the service certainly did not act,
and `BadAnswer` when its answer cannot be trusted.
"""

import json
import os
from datetime import timedelta
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.utils.module_loading import import_string

from commerce.services import own
from commerce.services.interfaces import Accounting, Fulfillment, Supplier
from sweeps.toolkit.models import Connection
from sweeps.toolkit.passes import ConnectedService

CALLS_AT_ONCE = 8


class _Warehouse(ConnectedService):
    skips_erased = False  # Its order then needs attention, and a person says whether it went out.


ACCOUNTING = ConnectedService(
    "Accounting", configured=lambda: has_default("accounting"), concurrency=CALLS_AT_ONCE
)
# With no service, fulfillment still confirms holds and issues vouchers and grants.
FULFILLMENT = _Warehouse("Fulfillment", concurrency=CALLS_AT_ONCE)
SUPPLIER = ConnectedService(
    "Supplier",
    configured=lambda: has_default("supplier"),
    remembers_keys_for=timedelta.max,
    concurrency=CALLS_AT_ONCE,
)
BY_NAME = {each.name.lower(): each for each in (ACCOUNTING, FULFILLMENT, SUPPLIER)}


def has_default(name: str) -> bool:
    return name in settings.COMMERCE_SERVICES


def accounting(connection: Connection | None) -> Accounting:
    return cast(Accounting, adapter("accounting", connection))


def fulfillment(connection: Connection | None) -> Fulfillment:
    return cast(Fulfillment, adapter("fulfillment", connection))


def supplier(connection: Connection | None) -> Supplier:
    return cast(Supplier, adapter("supplier", connection))


def adapter(name: str, connection: Connection | None) -> Any:
    if connection:
        return own.adapter_of(connection)
    return _build(json.dumps(settings.COMMERCE_SERVICES[name]), os.getpid())


@cache
def _build(config_json: str, pid: int) -> Any:
    """Cached by process id, because a forked worker must not share its parent's connections."""
    arguments = json.loads(config_json)
    return import_string(arguments.pop("class"))(**arguments)
