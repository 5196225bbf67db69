"""Store a connection. A new key for the same account changes it, and another account retires it.

Stripe is asked before any row is locked. A secret that is left blank is kept, but never for
another address, or whoever may change the address could learn the secret.
"""

from dataclasses import replace
from typing import TypedDict

from django.db.models import F

from commerce import services
from commerce.actions.connecting import accounts, takeover
from commerce.actions.connecting.accounts import Account
from commerce.actions.money import cursors
from commerce.services import own
from commerce.services.own import Credentials
from sweeps import Context, Refused, Service, Unavailable
from sweeps.toolkit.actions import connections
from sweeps.toolkit.db import scope
from sweeps.toolkit.errors import BadAnswer, Problem, describe
from sweeps.toolkit.models import Connection, Workspace

_CONNECT_INSTEAD = "Connect it as another account."


class Limits(TypedDict, total=False):
    concurrency: int | None
    rate: int | None


def connect(
    workspace: Workspace,
    service: Service,
    given: Credentials,
    limits: Limits,
    context: Context,
    *,
    is_new_account: bool = False,
) -> Connection:
    """Make this account the workspace's current one. If it had it before, its records come too."""
    with scope.within(workspace.pk):
        rows = Connection.objects.filter(workspace=workspace, service=service.name)
        known = list(rows.order_by(F("retired_at").desc(nulls_first=True)))
    candidates = [] if is_new_account else known
    if candidates and candidates[0].retired_at is None:
        given = _with_kept_key(given, candidates[0])
    account = Account.of(service, given)
    with scope.all_workspaces():
        same = next((each for each in candidates if _is_same(account, each)), None)
        inherits = same is None and takeover.is_due(workspace.pk, service, account, known)
    connection = same or Connection(workspace=workspace, service=service.name)
    with scope.within(workspace.pk):
        _save(connection, account, limits, context, makes_current=True)
        if inherits:
            takeover.take_over(connection, context)
    return connection


def change(connection: Connection, given: Credentials, limits: Limits, context: Context) -> None:
    """Give a connection a new address or key, which a person says is for the same account.

    A blank Connect account is kept.
    """
    known = accounts.readable(connection)
    if known.stripe_key and given.stripe_account not in ("", known.stripe_account):
        raise Problem(f"{given.stripe_account} is not {connection.label}. {_CONNECT_INSTEAD}")
    given = replace(given, stripe_account=given.stripe_account or known.stripe_account)
    if given.kind != connection.kind:
        needed = "a Stripe key" if connection.kind == own.STRIPE else "an address"
        raise Problem(f"{connection} needs {needed}.")
    service = services.BY_NAME[connection.service.lower()]
    account = Account.of(service, _with_kept_key(given, connection))
    if given.kind == own.STRIPE and account.name and connection.account not in ("", account.name):
        raise Problem(f"That key is for {account.label}. {_CONNECT_INSTEAD}")
    with scope.within(connection.workspace_id):
        _save(connection, account, limits, context, makes_current=False)


def test(connection: Connection, context: Context) -> str:
    """Send a request that changes nothing, and keep its outcome as the latest answer."""
    if connection.credentials is None:
        raise Problem(f"The credentials of {connection} are erased.")
    try:
        said, error = str(own.adapter_of(connection).ping()), ""
    except (Unavailable, Refused, BadAnswer) as failure:
        said, error = "", describe(failure)
    with scope.within(connection.workspace_id):
        connection.row.update(called_at=context.now, error=error)
    if error:
        raise Problem(f"The test failed. {error}")
    return f"{connection}: {said}"


def _is_same(account: Account, connection: Connection) -> bool:
    answer = account.is_that_of(connection)
    if answer is not None or connection.retired_at:
        return bool(answer)
    raise Problem(
        f"Stripe does not say whether this key is for the account of {connection}. If it is, "
        "change that connection (--same-account). If not, say so (--new-account)."
    )


def _with_kept_key(given: Credentials, connection: Connection) -> Credentials:
    if given.token or given.kind != connection.kind:
        return given
    known = accounts.readable(connection)
    if given.kind == own.STRIPE:
        is_same = given.stripe_account == known.stripe_account
    else:
        is_same = accounts.name_of(given.url) == connection.account
    return replace(given, token=known.token) if is_same else given


def _save(
    connection: Connection, account: Account, limits: Limits, context: Context, makes_current: bool
) -> None:
    credentials = _with_kept_key(account.credentials, connection)
    if credentials.kind == own.STRIPE and not credentials.webhook_secret:
        kept = accounts.readable(connection).webhook_secret
        credentials = replace(credentials, webhook_secret=kept)
    values = {"kind": credentials.kind, "credentials": credentials.encrypted(), **limits}
    if account.name or not connection.account:
        values |= {"account": account.name, "label": account.label}
    connections.save(connection, values, context, makes_current=makes_current)
    if credentials.kind == own.STRIPE:
        cursors.create_cursor(connection, context)
