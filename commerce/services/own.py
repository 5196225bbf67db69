"""The credentials of a workspace's own connection, and the adapter that they make."""

import json
import os
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from sweeps.toolkit.errors import CredentialRejected, KeyLost
from sweeps.toolkit.models import Connection, Secret
from sweeps.toolkit.text import conceal_stored

HTTP, STRIPE = "http", "stripe"
STRIPE_CLASS = "commerce.services.stripe.accounting.StripeAccounting"
MOST_KEPT = 32  # Each adapter that is kept holds its idle sockets open.


@dataclass(frozen=True, repr=False)
class Credentials:
    url: str = ""  # Empty for Stripe.
    token: str = ""  # Or Stripe's key. A Connect account with none uses the installation's.
    stripe_account: str = ""
    webhook_secret: str = ""

    def __post_init__(self) -> None:
        for each in (self.url, self.token, self.webhook_secret):
            conceal_stored(each)

    @classmethod
    def of(cls, connection: Connection) -> "Credentials":
        """Raises `KeyLost`. An erased connection has blank credentials."""
        keys = settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS
        return _revealed(connection.credentials, keys) if connection.credentials else cls()

    def encrypted(self) -> Secret:
        return Secret.of(json.dumps(asdict(self)))

    @property
    def kind(self) -> str:
        return HTTP if self.url else STRIPE

    @property
    def stripe_key(self) -> str:
        default: str = settings.COMMERCE_SERVICES.get("accounting", {}).get("api_key", "")
        return self.token or (default if self.stripe_account else "")

    def stripe_name(self, account_id: str) -> str:
        return stripe_name(account_id, is_live="_test_" not in self.stripe_key)


@lru_cache(maxsize=MOST_KEPT)
def _revealed(stored: Secret, keys: object) -> Credentials:
    """Cached for as long as the keys stay the same, since every call needs them."""
    return Credentials(**json.loads(stored.reveal()))


def stripe_name(account_id: str, *, is_live: bool) -> str:
    """For `Connection.account`. Test mode has its account's id, and none of its payments."""
    return account_id if is_live or not account_id else f"{account_id} (test mode)"


def adapter_of(connection: Connection) -> Any:
    """Without its credentials a connection is down, and nothing has been sent."""
    try:
        credentials = Credentials.of(connection)
    except KeyLost as error:
        raise CredentialRejected(f"{connection} cannot be called. {error}") from None
    return adapter(connection.service, credentials, str(connection), connection.rate)


def adapter(service: str, credentials: Credentials, name: str, rate: int | None = None) -> Any:
    """`name` is what the adapter's errors call the connection."""
    if credentials.kind == HTTP:
        path = f"commerce.services.http.Http{service}"
        arguments = {"url": credentials.url, "token": credentials.token, "guarded": True}
    elif key := credentials.stripe_key:
        path = STRIPE_CLASS
        arguments = settings.COMMERCE_STRIPE | ({"rate": rate} if rate else {})
        arguments |= {"api_key": key, "account": credentials.stripe_account}
    else:
        raise CredentialRejected(f"{name} has no key. Give it one, or set STRIPE_API_KEY.")
    return _build(path, os.getpid(), name=name, timeout=settings.COMMERCE_TIMEOUT, **arguments)


@lru_cache(maxsize=MOST_KEPT)
def _build(path: str, pid: int, **arguments: Any) -> Any:
    return import_string(path)(**arguments)
