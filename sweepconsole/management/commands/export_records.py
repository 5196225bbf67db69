import json
from argparse import ArgumentParser
from contextlib import closing
from typing import Any

from sweepconsole.transfer.exporter import ALL_TYPES, DEFAULT_TYPES, export
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.text import unknown


class Command(base.Command):
    help = "Write records as JSON Lines on standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--type",
            action="append",
            dest="types",
            metavar="TYPE",
            help=f"Only this type; may be repeated. One of: {', '.join(ALL_TYPES)}.",
        )
        parser.add_argument("--workspace", metavar="SLUG", help="Only this workspace.")

    def handle(self, types: list[str] | None, workspace: str | None, **options: Any) -> None:
        for name in types or ():
            if name not in ALL_TYPES:
                raise base.bad_usage(unknown("type", name, ALL_TYPES))
        preflight.require_migrated()
        records = export(types or DEFAULT_TYPES, base.find_workspace(workspace))
        with closing(records), base.progress_bar(enabled=not self.stdout.isatty()) as bar:
            for record in bar.track(records, description="Exporting"):
                self.stdout.write(json.dumps(record, separators=(",", ":")))
        self.stdout.flush()  # So that a full disk is this command's error.
