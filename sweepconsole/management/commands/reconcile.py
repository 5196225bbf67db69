import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from commerce.facts import findings
from commerce.models import Reconciliation
from commerce.models.reconciliations import LISTED, Outcome
from sweepconsole.actors import SHELL
from sweepconsole.management.shell import label, listed, opened, system_user
from sweepconsole.transfer.comparing import Comparison
from sweepconsole.transfer.period import PeriodForm
from sweepconsole.transfer.sheets import flags
from sweeps import Context
from sweeps.engine import preflight
from sweeps.formats.base import MOST_LISTED, Notes
from sweeps.management import base
from sweeps.monitoring import config
from sweeps.text import money
from sweeps.text.escaping import one_line, storable
from sweeps.text.wording import counted


class Command(base.Command):
    help = "Compare a provider's export with a workspace's payments. Exits 1 if anything differs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help="A CSV or .xlsx file, or - for standard input.")
        add("--workspace", required=True, metavar="SLUG")
        add("--mapping", required=True, metavar="NAME", help="stripe-payments, or a TOML file.")
        add("--since", metavar="TIME", help="The export's first day. Default: its first row.")
        add("--until", metavar="TIME", help="Its last day. Default: its last row.")
        add("--as-of", metavar="TIME", help="When it was taken. Default: its latest time.")
        add("--json", action="store_true", help="Print only JSON.")
        add("--time-zone", metavar="ZONE", help="For rows without one. Default: the workspace's.")
        flags.add_formats(add)

    def handle(self, file: str, **options: Any) -> None:
        mapping = flags.loaded(options["mapping"]).with_formats(flags.formats_in(options))
        preflight.require_migrated()
        workspace = base.workspace_named(options["workspace"])
        period = base.valid(PeriodForm(options, zone=workspace.zone)).cleaned_data
        most = sys.maxsize if options["verbosity"] > 1 else MOST_LISTED
        name = Path(label(file)).name  # A workspace's members should not see the folder.
        reason = storable(f"From {name}, compared by {system_user()}")
        with opened(file) as export, base.progress_bar() as bar:
            task = bar.add_task("Reading", total=None)
            comparison = Comparison(
                workspace=workspace,
                progress=lambda step, done, total: bar.update(
                    task, description=step, completed=done, total=total
                ),
                errors=Notes(most),
                remarks=Notes(most),
                **period,
            )
            context = Context(timezone.now(), SHELL, reason=reason)
            report = comparison.run(export, name, mapping, context)
        if report is None:
            errors = comparison.errors
            raise CommandError(
                f"Nothing was compared: {counted(errors.count, 'error')}.\n{listed(errors)}"
            )
        remarks = comparison.remarks
        for line in _json(report, remarks) if options["json"] else _text(report, remarks):
            self.stdout.write(line)
        if report.unjudged:
            (self.stderr if options["json"] else self.stdout).write(_how_to_judge(report))
        if report.differences:
            raise CommandError(f"Found {counted(report.differences, 'difference')}.")


def _how_to_judge(report: Reconciliation) -> str:
    return (
        f"{counted(report.unjudged, 'payment')} could not be judged. If the export was taken after "
        f"{_local(report.as_of, report)}, say when with --as-of. Otherwise, compare a newer or "
        "longer export."
    )


def _local(moment: datetime, report: Reconciliation) -> str:
    return f"{moment.astimezone(report.workspace.zone):%Y-%m-%d %H:%M %Z}"


def _json(report: Reconciliation, remarks: Notes) -> Iterator[str]:
    """One object, written a finding at a time so that memory stays flat."""
    summary = findings.summary(report) | {"remarks": remarks.first}
    yield f'{json.dumps(summary).removesuffix("}")}, "findings": ['
    for number, finding in enumerate(findings.lines(report)):
        yield ("," if number else "") + json.dumps(finding)
    yield "]}"


def _text(report: Reconciliation, remarks: Notes) -> Iterator[str]:
    since, until, as_of = (_local(at, report) for at in (report.since, report.until, report.as_of))
    yield f"Compared the payments made from {since} to {until}, as they stood at {as_of}."
    for outcome in Outcome:
        total = report.totals[outcome]
        if total["count"] or outcome == Outcome.MATCHED:
            amounts = " and ".join(money.display_each(total["amounts"]))
            yield f"{outcome.label}: {total['count']:,}" + (f" ({amounts})" if amounts else "")
    for each in islice(findings.lines(report), remarks.most):
        name = each["provider_ref"] or each["payment"]
        yield f"  {one_line(name)}: {Outcome(each['outcome']).label}. {one_line(each['why'])}"
    if (rest := report.count(*LISTED) - remarks.most) > 0:
        yield f"  ... and {rest:,} more"
    if remarks.count:
        yield f"Worth a look:\n{listed(remarks)}"
    opened_and_closed = f"{counted(report.opened, 'exception')} opened, {report.closed:,} closed"
    yield f"{opened_and_closed}. No money was changed."
    yield f"The report is in the console, at {config.public_url()}{report.get_absolute_url()}"
