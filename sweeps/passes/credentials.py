"""The watches on credentials that have stopped working, or soon will. They run in `deliveries`."""

from datetime import timedelta

from django.db.models import F, Q

from sweeps import Context, Due
from sweeps.db.encryption import KeyLost, lost
from sweeps.models import Destination, Endpoint, Token

KEY_LOST = "key_lost"

IN_USE_FOR = timedelta(days=35)  # After its last request. Long enough for a monthly job.
REFUSED_FOR = timedelta(days=1)

_CAN_EXPIRE = {"It has an expiry, and is not revoked": Q(expires_at__isnull=False, revoked_at=None)}
_REPLACE = "Issue a new one in Settings, give it to the program, and revoke this one."

LOST_ENDPOINTS = Due(
    Endpoint,
    when={"It is on": Q(enabled=True), "Its key is lost": lambda _: lost(*Endpoint.SECRETS)},
)
LOST_DESTINATIONS = Due(
    Destination,
    when={
        "It is a workspace's own": Q(workspace__isnull=False, removed_at=None),
        "Its key is lost": lambda _: lost("url"),
    },
)
EXPIRING_TOKENS = Due(
    Token,
    when={
        **_CAN_EXPIRE,
        "It expires soon": lambda context: Q(warn_at__lte=context.now, expires_at__gt=context.now),
        "It is in use": lambda context: Q(last_used_at__gt=context.now - IN_USE_FOR),
    },
)
EXPIRED_TOKENS = Due(
    Token,
    when={
        **_CAN_EXPIRE,
        "It was sent after it expired": Q(last_used_at__gte=F("expires_at")),
        "It is still being sent": lambda context: Q(last_used_at__gt=context.now - REFUSED_FOR),
    },
)


def watch_endpoint_keys(endpoint: Endpoint, context: Context) -> str:
    """Report each webhook endpoint whose credentials cannot be decrypted."""
    return f"Its webhooks are kept, but cannot be sent. {KeyLost.MESSAGE}"


def watch_destination_keys(destination: Destination, context: Context) -> str:
    """Report each alert destination whose address cannot be decrypted."""
    return f"Its alerts are kept, but cannot be sent. {KeyLost.MESSAGE}"


def watch_expiring_tokens(token: Token, context: Context) -> str:
    """Warn of each API token that is in use and will soon expire."""
    return f"This API token is in use, and expires at {token.expiry}. {_REPLACE}"


def watch_expired_tokens(token: Token, context: Context) -> str:
    """Report each expired API token that a program still sends."""
    return f"This API token expired at {token.expiry}, and its requests are refused. {_REPLACE}"
