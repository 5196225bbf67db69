from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from sweepconsole.sources import drafting
from sweepconsole.sources.rules import loading
from sweeps import Unavailable
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.problems import Problem
from sweeps.text.wording import unknown


class Command(base.Command):
    help = "Print a first rule for a table of another application's database. It only reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("source", metavar="SOURCE", help="Its name, such as shop.")
        add("table", metavar="TABLE", help="A table or a view, as name or schema.name.")
        add("--url", metavar="env:NAME", help="For a new source: the variable that has its URL.")
        add("--workspace", metavar="SLUG", help="For a new source: its workspace.")

    def handle(self, source: str, table: str, url: str, workspace: str, **options: Any) -> None:
        known, parts = loading.current().sources, []
        if url or workspace:
            if not (url and workspace and url.startswith("env:")):  # A secret is never an argument.
                raise base.bad_usage("A new source needs both --url env:NAME and --workspace SLUG.")
            preflight.require_migrated()
            given = {"workspace": base.workspace_named(workspace).slug, "url": url}
            try:
                found = loading.read_source(source, given, Path.cwd())
            except loading.Invalid as error:
                raise base.bad_usage(" ".join(error.args)) from None
            parts.append(drafting.heading(source, workspace, url))
        elif source in known:
            found = known[source]
        else:
            hint = "For a new one, add --url env:NAME and --workspace SLUG."
            raise base.bad_usage(f"{unknown('source', source, known)} {hint}")
        try:
            parts.append(drafting.draft(found, table))
        except Unavailable as error:
            raise Problem(str(error)) from None
        self.stdout.write("\n" * (not url) + "\n\n".join(parts))
