"""Give a workspace its own services, as its installation's administrator would."""

import io
from unittest.mock import patch

from sweeps.models import Connection
from tests.support.product import manage
from tests.support.records.tickets import WorkspaceFactory


def try_connect(service, *flags, workspace="acme", typed=""):
    WorkspaceFactory(slug=workspace)
    with patch("sys.stdin", io.StringIO(typed)):
        return manage("connect", workspace, service, *flags)


def connect(service, server, *flags, workspace="acme"):
    """To a sandbox."""
    given = ("--url", f"{server.url}/{service}", "--token-stdin", *flags)
    return _made(
        try_connect(service, *given, workspace=workspace, typed=server.token), service, workspace
    )


def connect_stripe(key, secret="", *flags, workspace="acme"):
    typed = f"{key}\n{secret}\n"
    return _made(
        try_connect("accounting", "--stripe", *flags, workspace=workspace, typed=typed),
        "accounting",
        workspace,
    )


def _made(ended, service, workspace):
    assert ended.code == 0, ended.error
    return Connection.objects.current().get(workspace__slug=workspace, service=service.title())
