from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from sweepconsole.actors import SHELL
from sweepconsole.setup import workspaces
from sweepconsole.setup.forms import NewWorkspaceForm
from sweeps import Context
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.models import Workspace


class Command(base.Command):
    help = "Create a workspace."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", help="Up to 64 letters, digits, - and _.")
        parser.add_argument("--name", default="", help="Its display name. Default: its slug.")
        parser.add_argument("--time-zone", default="UTC", help="Default: %(default)s.")
        parser.add_argument(
            "--observe", action="store_true", help="Sweeps only count, until it is turned live."
        )

    def handle(self, slug: str, observe: bool, **options: Any) -> None:
        preflight.require_migrated()
        form = NewWorkspaceForm(options | {"slug": slug}, instance=Workspace(observing=observe))
        workspace = base.valid(form).instance
        workspaces.create(workspace, Context(timezone.now(), SHELL))
        mode = "It is live: --observe was not given."
        if observe:
            mode = "It is observing until you turn it live in Settings."
        self.stdout.write(f"Created the workspace {workspace.slug}. {mode}")
