"""API tokens: each for one workspace, to read or to write, until it expires or is revoked."""

from datetime import datetime, timedelta

from sweeps import Context
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.journal import events
from sweeps.models import Token, Workspace
from sweeps.models.owned import save_new

LAST_USED_PRECISION = timedelta(minutes=10)  # So that most API reads cause no write.
LONGEST_WARNING = timedelta(days=14)  # A short-lived token gets the last quarter of its life.


def issue(
    workspace: Workspace,
    name: str,
    context: Context,
    *,
    can_write: bool,
    expires_at: datetime | None = None,
) -> str:
    """Return the new token's secret. Only its digest is stored, so it cannot be shown again."""
    token = Token(workspace=workspace, name=name, can_write=can_write)
    token.created_at, token.created_by = context.now, context.actor
    payload = {"access": token.access}
    if expires_at:
        token.expires_at, payload["expires_at"] = expires_at, expires_at.isoformat()
        token.warn_at = expires_at - min((expires_at - context.now) / 4, LONGEST_WARNING)
    secret = token.new_secret()
    token.ending = secret[-4:]
    save_new(token)
    events.record_one(token, "token.issued", context, payload)
    return secret


def revoke(token: Token, context: Context) -> None:
    this = locked(Token.objects.filter(pk=token.pk, revoked_at=None))
    this.update(revoked_at=context.now)
    events.record(this, "token.revoked", context)


def find(secret: str, now: datetime) -> Token | None:
    """An expired token is found too, so that its caller and its owners can be told."""
    live = Token.objects.filter(digest=Token.digest_of(secret), revoked_at=None)
    with scope.all_workspaces():
        token = live.select_related("workspace").first()
    if token and not (token.last_used_at and token.last_used_at > now - LAST_USED_PRECISION):
        with scope.within(token.workspace_id):
            live.update(last_used_at=now)
    return token
