import gc
import json
from argparse import ArgumentParser
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from sweepconsole.transfer import ALL_TYPES, TYPES
from sweepconsole.transfer.exporter import export
from sweepconsole.transfer.sheets import writer
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.text.escaping import visible
from sweeps.text.wording import unknown


class Command(base.Command):
    help = "Write records as JSON Lines or CSV on standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--type",
            action="append",
            dest="types",
            metavar="TYPE",
            help=f"Only this type; may be repeated. One of: {', '.join(ALL_TYPES)}.",
        )
        parser.add_argument("--workspace", metavar="SLUG", help="Only this workspace.")
        parser.add_argument(
            "--format", choices=("jsonl", "csv"), default="jsonl", help="CSV takes one --type."
        )

    def check(self, *args: Any, **options: Any) -> None:
        super().check(*args, **options)
        gc.freeze()  # All code is loaded now. Exclude it from the exporter's garbage collections.

    def handle(self, types: list[str] | None, workspace: str | None, **options: Any) -> None:
        for name in types or ():
            if name not in ALL_TYPES:
                raise base.bad_usage(unknown("type", name, ALL_TYPES))
        as_csv = options["format"] == "csv"
        if as_csv and len(set(types or ())) != 1:
            raise base.bad_usage("A CSV file holds one type of record. Name it with --type.")
        preflight.require_migrated()
        records = export(types or TYPES, base.find_workspace(workspace))
        with closing(records), base.progress_bar(enabled=not self.stdout.isatty()) as bar:
            tracked = bar.track(records, description="Exporting")
            as_json = (json.dumps(each, separators=(",", ":")) for each in tracked)
            for line in self._csv(types[0], tracked) if as_csv and types else as_json:
                self.stdout.write(line)
        self.stdout.flush()  # So that a full disk makes this command fail.

    def _csv(self, type_name: str, records: Iterable[dict[str, Any]]) -> Iterable[str]:
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(encoding="utf-8", newline="")  # Regardless of the terminal's locale.
        lines = writer.lines(type_name, records)
        return map(visible, lines) if self.stdout.isatty() else lines
