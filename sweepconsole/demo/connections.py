"""The demo shops' own services. Each shop's are a sandbox of their own, which can fail alone."""

import secrets

from django.db import transaction

from commerce import services
from commerce.actions import connecting
from commerce.services.own import Credentials
from sweepconsole.demo.shops import Shop
from sweepconsole.demo.staging import tell_sandbox
from sweepconsole.sandbox.server import Sandbox
from sweeps import Context
from sweeps.models import Connection, Workspace
from sweeps.problems import Problem


def sandbox_beside(default: Sandbox) -> Sandbox:
    """It has its own address, token and faults. It shares the books, which the incidents write."""
    sandbox = Sandbox(token=secrets.token_urlsafe(), books=default.books)
    sandbox.lock = default.lock
    return sandbox


@transaction.atomic
def connect(shop: Shop, sandbox: Sandbox, context: Context) -> None:
    """A sandbox has a new port at each start, and is still the same account."""
    workspace = Workspace.objects.get(slug=shop.slug)
    for name in shop.own_services:
        service, given = services.BY_NAME[name], Credentials(f"{sandbox.url}/{name}", sandbox.token)
        own = Connection.objects.filter(workspace=workspace, service=service.name)
        if first := own.order_by("pk").first():
            connecting.change(first, given, {}, context)
        else:
            connecting.take_over(
                connecting.connect(workspace, service, given, {}, context), context
            )


def tell_warehouse(shop: Shop, path: str, body: dict[str, str]) -> None:
    own = Connection.objects.filter(workspace__slug=shop.slug, service=services.FULFILLMENT.name)
    if not (url := Credentials.of(own.earliest("pk")).url):
        raise Problem("The credentials of its warehouse were erased. Restart the demo.")
    tell_sandbox(path, body, url.removesuffix("/fulfillment"))
