from argparse import ArgumentParser
from itertools import count
from typing import Any

from django.utils import timezone

from sweepconsole.actors import SHELL
from sweepconsole.setup.forms import TokenForm
from sweeps import Context
from sweeps.actions import tokens
from sweeps.db import scope
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.models import Workspace


class Command(base.Command):
    help = "Issue an API token. Standard output is the token alone, which is not shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", metavar="workspace", help="The slug of the token's workspace.")
        parser.add_argument("--name", help="The program that uses it. The audit log shows this.")
        parser.add_argument("--write", action="store_true", help="Without this, it can only read.")
        parser.add_argument(
            "--expires", metavar="WHEN", help="Such as '90 days', or its last day. Default: never."
        )

    def handle(
        self, slug: str, name: str | None, write: bool, expires: str | None, **options: Any
    ) -> None:
        preflight.require_migrated()
        workspace = base.workspace_named(slug)
        context = Context(timezone.now(), SHELL)
        with scope.within(workspace.pk):
            name = _unused_name(workspace) if name is None else name
            given = {"name": name, "access": "write" if write else "read", "expires": expires}
            form = base.valid(TokenForm(given, workspace=workspace, now=context.now))
            name, end = str(form.cleaned_data["name"]), form.cleaned_data["expires"]
            secret = tokens.issue(workspace, name, context, can_write=write, expires_at=end)
        self.stdout.write(secret)
        can = "read and write" if write else "only read, as --write was not given"
        until = f" It expires at {end:%Y-%m-%d %H:%M %Z}." if end else ""
        self.stderr.write(f"The token {name!r} of {workspace.slug} can {can}.{until}", str)


def _unused_name(workspace: Workspace) -> str:
    taken = set(workspace.tokens.values_list("name", flat=True))
    return next(name for number in count(1) if (name := f"token-{number}") not in taken)
