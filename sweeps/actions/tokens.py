"""API tokens: each for one workspace, to read or to write, until it is revoked."""

from datetime import datetime, timedelta

from sweeps import Context
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.journal import events
from sweeps.models import Token, Workspace
from sweeps.models.owned import save_new

LAST_USED_PRECISION = timedelta(minutes=10)  # So that most API reads cause no write.


def issue(workspace: Workspace, name: str, context: Context, *, can_write: bool) -> str:
    """Return the new token's secret. Only its digest is stored, so it cannot be shown again."""
    token = Token(workspace=workspace, name=name, can_write=can_write)
    token.created_at, token.created_by = context.now, context.actor
    secret = token.new_secret()
    token.ending = secret[-4:]
    save_new(token)
    events.record_one(token, "token.issued", context, {"access": token.access})
    return secret


def revoke(token: Token, context: Context) -> None:
    this = locked(Token.objects.filter(pk=token.pk, revoked_at=None))
    this.update(revoked_at=context.now)
    events.record(this, "token.revoked", context)


def find(secret: str, now: datetime) -> Token | None:
    live = Token.objects.filter(digest=Token.digest_of(secret), revoked_at=None)
    with scope.all_workspaces():
        token = live.select_related("workspace").first()
    if token and not (token.last_used_at and token.last_used_at > now - LAST_USED_PRECISION):
        with scope.within(token.workspace_id):
            live.update(last_used_at=now)
    return token
