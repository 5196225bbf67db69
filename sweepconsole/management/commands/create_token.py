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

    def handle(self, slug: str, name: str | None, write: bool, **options: Any) -> None:
        preflight.require_migrated()
        workspace = base.workspace_named(slug)
        with scope.within(workspace.pk):
            name = _unused_name(workspace) if name is None else name
            form = TokenForm({"name": name, "access": "write" if write else "read"})
            name = str(base.valid(form).cleaned_data["name"])
            secret = tokens.issue(workspace, name, Context(timezone.now(), SHELL), can_write=write)
        self.stdout.write(secret)
        can = "read and write" if write else "only read, as --write was not given"
        self.stderr.write(f"The token {name!r} of {workspace.slug} can {can}.", lambda text: text)


def _unused_name(workspace: Workspace) -> str:
    taken = set(workspace.tokens.values_list("name", flat=True))
    return next(name for number in count(1) if (name := f"token-{number}") not in taken)
