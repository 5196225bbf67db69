"""Tell whether credentials are for an account that the workspace already uses.

A service with an address is known by that address. Stripe is asked. Nothing here writes.
"""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Case, F, When

from commerce import services
from commerce.models import Payment
from commerce.services import own
from commerce.services.own import Credentials
from sweeps import Service
from sweeps.toolkit.actions import targets
from sweeps.toolkit.errors import CredentialRejected, KeyLost, Problem
from sweeps.toolkit.models import Connection


@dataclass(frozen=True)
class Account:
    credentials: Credentials
    name: str  # For `Connection.account`. Empty if Stripe would not say.
    label: str

    @classmethod
    def of(cls, service: Service, credentials: Credentials) -> Self:
        """Raises `Problem` if the credentials certainly cannot be used."""
        if credentials.kind == own.HTTP:
            targets.check(credentials.url)
            return cls(credentials, name_of(credentials.url), urlsplit(credentials.url).netloc)
        if service is not services.ACCOUNTING:
            raise Problem("Stripe can only be Accounting.")
        if find_spec("stripe") is None:
            raise Problem("The installation needs the `stripe` extra: pip install '.[stripe]'")
        try:
            name = credentials.stripe_name(_stripe(credentials).account_id())
        except CredentialRejected as error:
            raise Problem(str(error)) from None
        return cls(credentials, name, f"Stripe {name or credentials.stripe_account}".strip())

    def is_that_of(self, connection: Connection) -> bool | None:
        """None if nothing shows whether it is."""
        if connection.kind != self.credentials.kind:
            return False
        if self.name and connection.account:
            return self.name == connection.account
        known, given = readable(connection), self.credentials
        if (known.token, known.stripe_account) == (given.token, given.stripe_account):
            return True
        return self._has_payment_of(connection.workspace_id, connection)

    def is_the_default(self, service: Service, workspace_id: int) -> bool:
        """Shops that share an address can each have an account there, so the token counts too."""
        default, given = settings.COMMERCE_SERVICES.get(service.name.lower(), {}), self.credentials
        if given.kind == own.HTTP:
            return (default.get("url"), default.get("token")) == (given.url, given.token)
        if not (key := default.get("api_key")):
            return False
        if key == given.stripe_key:
            return not given.stripe_account
        with suppress(CredentialRejected):
            if self.name and (found := _stripe(Credentials(token=key)).account_id()):
                return self.name == Credentials(token=key).stripe_name(found)
        return bool(self._has_payment_of(workspace_id, None))

    def _has_payment_of(self, workspace_id: int, connection: Connection | None) -> bool | None:
        """Whether these credentials can read the connection's latest payment at Stripe."""
        intent = Case(When(provider_id="", then="provider_ref"), default="provider_id")
        payments = Payment.objects.filter(workspace=workspace_id, connection=connection)
        intents = payments.annotate(intent=intent).filter(intent__startswith="pi_")
        latest = intents.order_by(F("read_at").desc(nulls_last=True)).first()
        found: bool | None = _stripe(self.credentials).has_intent(latest.intent) if latest else None
        return found


def name_of(url: str) -> str:
    """A digest, since the path may hold a secret. A query is left out, as it may be a token."""
    scheme, host, path, *_ = urlsplit(url)
    return sha256(f"{scheme}://{host.lower()}{path.rstrip('/')}".encode()).hexdigest()


def readable(connection: Connection) -> Credentials:
    """Its credentials, or blank ones if their key is lost."""
    try:
        return Credentials.of(connection)
    except KeyLost:
        return Credentials()


def _stripe(credentials: Credentials) -> Any:
    return own.adapter(services.ACCOUNTING.name, credentials, "Stripe")
