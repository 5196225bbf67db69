import getpass
import os
from argparse import ArgumentParser
from itertools import chain
from typing import Any, NoReturn

from django.core.management import CommandError

from sweepconsole.transfer import TYPES, reading
from sweepconsole.transfer.importer import Importer
from sweepconsole.transfer.sheets import flags, reader
from sweepconsole.transfer.validation import validate
from sweepconsole.transfer.workspaces import probable_typo_of
from sweeps.engine import preflight
from sweeps.formats.base import Notes, Outcome
from sweeps.management import base
from sweeps.text.escaping import one_line, storable
from sweeps.text.wording import counted, few


class Command(base.Command):
    help = "Import JSON Lines or CSV files: all of their records, or none if there is an error."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", metavar="FILE", help="A file, or - for standard input.")
        add("--workspace", metavar="SLUG", help="The workspace of records that name none.")
        add("--dry-run", action="store_true", help="Check everything, and keep nothing.")
        add("--observe", action="store_true", help="New workspaces start out observing.")
        add(
            "--update",
            action="store_true",
            help="Apply stock counts, and later deadlines and statuses.",
        )
        flags.add_arguments(parser)

    def handle(self, files: list[str], workspace: str | None, **options: Any) -> None:
        sheets = flags.options(len(files), options)
        preflight.require_migrated()
        if workspace and (similar := probable_typo_of(workspace)):
            raise base.bad_usage(
                f"Unknown workspace {workspace!r}. Did you mean {similar!r}? "
                "To create it anyway, first import a workspace record for it."
            )
        errors, remarks = Notes(), Notes()
        with base.progress_bar() as bar:
            objects = chain.from_iterable(
                reader.objects(name, sheet, errors, remarks)
                if sheet
                else reading.objects(name, errors)
                for name, sheet in zip(files, sheets, strict=True)
            )
            source = validate(bar.track(objects, description="Reading"), workspace, errors)
            if errors.count:
                _refuse(errors)
            task = bar.add_task("Importing", total=len(source))
            outcome = Importer(
                update=options["update"],
                observe=options["observe"],
                dry_run=options["dry_run"],
                by=_system_user(),
                progress=lambda loaded: bar.update(task, completed=loaded),
            ).run(source)
        if outcome.errors.count:
            _refuse(outcome.errors)
        lines = ["Dry run: nothing was kept."] if options["dry_run"] else []
        outcome.remarks.extend(remarks)
        lines += _summary(outcome)
        if outcome.ignored.count and not options["update"]:
            lines.append("--update applies stock counts, later deadlines and later statuses.")
        if options["observe"] and (live := source.workspaces.live()):
            lines.append(f"Not observing, because they were live already: {few(live)}.")
        self.stdout.write("\n".join(lines))


def _system_user() -> str:
    """The operating system's user. Under sudo, the person who ran sudo."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user that has no name.
        return f"user {os.getuid()}"


def _refuse(errors: Notes) -> NoReturn:
    raise CommandError(f"Nothing was imported: {counted(errors.count, 'error')}.\n{_list(errors)}")


def _summary(outcome: Outcome) -> list[str]:
    lines = []
    for name in TYPES:
        counts = {how: outcome.counts[name, how] for how in ("created", "updated", "unchanged")}
        if text := ", ".join(f"{count:,} {how}" for how, count in counts.items() if count):
            lines.append(f"{name}: {text}")
    if outcome.new_workspaces:
        lines.append(f"New workspaces: {few(outcome.new_workspaces)}")
    for kind, count in outcome.opened.items():
        lines.append(f"Opened {counted(count, f'{kind} exception')}. See the console.")
    if outcome.remarks.count:
        lines += ["Imported, but worth a look:", _list(outcome.remarks)]
    if not outcome.counts:
        lines.append("The input has no records.")
    if outcome.ignored.count:
        lines.append(f"Ignored {counted(outcome.ignored.count, 'difference')} from what is stored:")
        lines.append(_list(outcome.ignored))
    return lines


def _list(notes: Notes) -> str:
    rest = notes.count - len(notes.first)
    lines = [*notes.first, f"... and {rest:,} more"] if rest else notes.first
    return "\n".join(f"  {one_line(storable(line))}" for line in lines)
