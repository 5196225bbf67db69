"""The outside services, each behind a small interface.

`settings.COMMERCE_SERVICES` gives each service's adapter class and its arguments. Adapters never
use the database. They raise `Unavailable` when the outcome is unknown, `Refused` when the service
certainly did not act, and `BadAnswer` when its answer cannot be trusted.
"""

import json
import os
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.utils.module_loading import import_string

from commerce.services.interfaces import Accounting, Fulfillment, Supplier


def configured(name: str) -> bool:
    return name in settings.COMMERCE_SERVICES


def accounting() -> Accounting:
    return cast(Accounting, adapter("accounting"))


def fulfillment() -> Fulfillment:
    return cast(Fulfillment, adapter("fulfillment"))


def supplier() -> Supplier:
    return cast(Supplier, adapter("supplier"))


def adapter(name: str) -> Any:
    return _build(json.dumps(settings.COMMERCE_SERVICES[name]), os.getpid())


@cache
def _build(config_json: str, pid: int) -> Any:
    """Cached by process id, because a forked worker must not share its parent's connections."""
    arguments = json.loads(config_json)
    return import_string(arguments.pop("class"))(**arguments)
