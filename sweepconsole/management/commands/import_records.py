import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any, NoReturn

from django.core.management import CommandError

from sweepconsole.management.shell import label, listed, opened, system_user
from sweepconsole.transfer import TYPES, WORKSPACE
from sweepconsole.transfer.files import Import, Source
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.transfer.sheets import flags
from sweepconsole.transfer.workspaces import probable_typo_of
from sweeps.engine import preflight
from sweeps.formats.base import MOST_LISTED, Notes, Outcome
from sweeps.management import base
from sweeps.text.wording import counted, few


class Command(base.Command):
    help = "Import JSON Lines, CSV or .xlsx files: all of their records, or none after an error."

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
        add("--time-zone", metavar="ZONE", help="For times without one. Default: the workspace's.")
        flags.add_arguments(parser)

    def handle(self, files: list[str], workspace: str | None, **options: Any) -> None:
        mappings = flags.mappings_for(len(files), options)
        is_mapped = bool(options["mapping"])
        if not workspace and any(map(_names_no_workspace, filter(None, mappings))):
            raise base.bad_usage("Name the workspace to import into, with --workspace SLUG.")
        preflight.require_migrated()
        if workspace and (similar := probable_typo_of(workspace)):
            raise base.bad_usage(
                f"Unknown workspace {workspace!r}. Did you mean {similar!r}? "
                "To create it anyway, first import a workspace record for it."
            )
        with ExitStack() as stack, base.progress_bar() as bar:
            sources = [
                Source(stack.enter_context(opened(name)), label(name), mapping)
                for name, mapping in zip(files, mappings, strict=True)
            ]
            task = bar.add_task("Reading", total=None)
            outcome = Import(
                workspace=workspace,
                update=options["update"],
                observe=options["observe"] or is_mapped,
                dry_run=options["dry_run"],
                time_zone=options["time_zone"],
                by=system_user(),
                most_listed=sys.maxsize if options["verbosity"] > 1 else MOST_LISTED,
                progress=lambda step, done, total: bar.update(
                    task, description=step, completed=done, total=total
                ),
            ).run(sources)
        if outcome.errors.count:
            _refuse(outcome.errors)
        lines = ["Dry run: nothing was kept."] if options["dry_run"] else []
        lines += _summary(outcome)
        if outcome.ignored.count and not options["update"]:
            lines.append("--update applies stock counts, later deadlines and later statuses.")
        if options["observe"] and outcome.live:
            lines.append(f"Not observing, because they were live already: {few(outcome.live)}.")
        if is_mapped and outcome.observing and not options["dry_run"]:
            lines += [
                f"Observing, so no sweep changes anything yet: {few(outcome.observing)}.",
                f"See what sweeps would do: sweep --dry-run --workspace {outcome.observing[0]}",
                "To go live, open the workspace in the console's Settings: Preview going live.",
            ]
        self.stdout.write("\n".join(lines))


def _names_no_workspace(mapping: Mapping) -> bool:
    return not mapping.by_name and WORKSPACE not in (
        mapping.type,
        *mapping.columns,
        *mapping.constants,
    )


def _refuse(errors: Notes) -> NoReturn:
    raise CommandError(f"Nothing was imported: {counted(errors.count, 'error')}.\n{listed(errors)}")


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
        lines += ["Imported, but worth a look:", listed(outcome.remarks)]
    if not outcome.counts:
        lines.append("The input has no records.")
    if outcome.ignored.count:
        lines.append(f"Ignored {counted(outcome.ignored.count, 'difference')} from what is stored:")
        lines.append(listed(outcome.ignored))
    return lines
