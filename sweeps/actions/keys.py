"""Encrypt the stored credentials with the current key.

Each is replaced in a transaction of its own, and only if it has not changed since it was read. So
this can run beside the product, be interrupted, and be repeated.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.apps import apps
from django.db.models import QuerySet

from sweeps.db import retries, scope, sqlite
from sweeps.db.encryption import UNENCRYPTED, KeyLost, Secret, SecretField, current_key
from sweeps.text.wording import counted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    secret: Secret
    describe: Callable[[], str]  # Says which credential this is, to a person.
    # Stores the new value and returns true, unless `secret` is no longer what is stored.
    replace: Callable[[Secret], object]


Source = Callable[[], Iterable[Stored]]

_sources: list[Source] = []


def source(find: Source) -> Source:
    """Declare a place where `Secret`s are kept. A `SecretField` is found without this."""
    _sources.append(find)
    return find


def stored() -> list[Stored]:
    return retries.read_all_workspaces(lambda: [each for find in _sources for each in find()])


def rotate() -> int:
    """Return how many credentials were encrypted again. Those whose key is lost stay unchanged."""
    key_id = current_key().id
    return _encrypt(each for each in stored() if each.secret.key_id != key_id)


def check_at_start() -> None:
    """For a server: encrypt what an upgrade left to it, and log what it cannot read."""
    found = stored()
    if _encrypt(each for each in found if each.secret.key_id == UNENCRYPTED):
        sqlite.empty_log()
    if count := sum(each.secret.is_lost for each in found):
        unreadable = counted(count, "credential")
        logger.error("Cannot read %s, which `rotate_key` lists. %s", unreadable, KeyLost.MESSAGE)


def _encrypt(credentials: Iterable[Stored]) -> int:
    def replace(credential: Stored) -> bool:
        with scope.for_request(None):
            return bool(credential.replace(Secret.of(credential.secret.reveal())))

    readable = (each for each in credentials if not each.secret.is_lost)
    return sum(retries.retry_transient(partial(replace, each)) for each in readable)


@source
def _in_fields() -> Iterator[Stored]:
    for model in apps.get_models():
        rows = model._base_manager.order_by("pk")
        for field in model._meta.local_fields:
            if isinstance(field, SecretField):
                for pk, secret in rows.exclude(**{field.name: None}).values_list("pk", field.name):
                    yield _in_field(rows, pk, field, secret)


def _in_field(rows: QuerySet[Any], pk: Any, field: SecretField[Any, Any], secret: Secret) -> Stored:
    def describe() -> str:
        row = rows.filter(pk=pk).first()
        where = f" in {row.workspace.slug}" if row and getattr(row, "workspace", None) else ""
        return f"the {field.verbose_name} of {rows.model._meta.verbose_name} {row or pk}{where}"

    def replace(new: Secret) -> int:
        return rows.filter(pk=pk, **{field.name: secret}).update(**{field.name: new})

    return Stored(secret, describe, replace)
