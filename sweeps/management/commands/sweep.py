"""The `sweep` command: run sweeps once, preview them, or list them."""

import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from sweeps.actions.bulk import running as bulk
from sweeps.db import retries
from sweeps.declare.passes import Pass, Sweep, all_passes, catalog, find_pass, find_sweep
from sweeps.engine import preflight
from sweeps.engine.locks import Busy
from sweeps.engine.run import requests, runs
from sweeps.engine.run.plan import Plan
from sweeps.engine.run.preview import preview
from sweeps.engine.run.work import Work
from sweeps.management import base, reports
from sweeps.management.reports import Report
from sweeps.models import Run, Workspace
from sweeps.monitoring import upkeep
from sweeps.status import health
from sweeps.text.times import parse_time
from sweeps.text.wording import unknown


class Command(base.Command):
    help = (
        "Run sweeps once. Exits 0 when clean, 1 when a record or pass failed or was braked, "
        "2 on bad usage, and 3 when another run holds the lock."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("names", nargs="*", metavar="NAME", help="A sweep, or sweep.pass. Default: all.")
        add("--workspace", metavar="SLUG", help="Sweep only this workspace.")
        add("--json", action="store_true", help="Print only JSON on standard output.")
        mode = parser.add_mutually_exclusive_group().add_argument
        mode("--list", action="store_true", help="List the sweeps and passes, and run nothing.")
        mode("--drain", action="store_true", help="Go on until every due record has been tried.")
        mode("--dry-run", action="store_true", help="Show what is due, and change nothing.")
        add("--at", metavar="TIME", help="With --dry-run: an ISO time, such as 2027-03-01T09:00Z.")

    def handle(self, names: list[str], **options: Any) -> None:
        chosen = _choose(names)
        if options["at"] is not None and not options["dry_run"]:
            raise base.bad_usage("--at needs --dry-run: a real run always uses the real time.")
        preflight.require_migrated()
        workspace = base.find_workspace(options["workspace"])
        if options["list"]:
            sweeps = [each for each in health.check(timezone.now()) if each.sweep in chosen]
            self.stdout.write(reports.listing(sweeps, chosen, as_json=options["json"]))
            return

        plans = [
            Plan(sweep, only_passes=passes, only_workspace=workspace, drain=options["drain"])
            for sweep, passes in chosen.items()
        ]
        # Anything that a pass prints must stay out of the JSON.
        with redirect_stdout(sys.stderr):
            if options["dry_run"]:
                at = _preview_time(options["at"], workspace)
                outcomes = [Report.of_preview(plan.sweep, preview(plan, at)) for plan in plans]
            else:
                outcomes = [_run(plan) for plan in plans]
        if options["json"]:
            self.stdout.write(reports.as_json(outcomes))
        else:
            self.stdout.write(reports.table(outcomes, _remarks(plans, workspace)))
        _exit(outcomes, dry_run=options["dry_run"])


def _choose(names: list[str]) -> dict[Sweep, list[Pass]]:
    chosen: dict[Sweep, list[Pass]] = {}
    for name in names:
        if sweep := find_sweep(name):
            chosen[sweep] = list(sweep.passes)
        elif pass_ := find_pass(name):
            chosen.setdefault(pass_.sweep, []).append(pass_)
        elif meant := [each.full_name for each in all_passes() if each.name == name]:
            raise base.bad_usage(f"Unknown sweep {name!r}. Did you mean {meant[0]!r}?")
        elif "." in name:
            raise base.bad_usage(unknown("pass", name, (each.full_name for each in all_passes())))
        else:
            raise base.bad_usage(unknown("sweep", name, (each.name for each in catalog)))
    return chosen or {sweep: sweep.passes for sweep in catalog}


def _preview_time(text: str | None, workspace: Workspace | None) -> datetime:
    if text is None:
        return timezone.now()
    try:
        return parse_time(text, workspace.zone if workspace else UTC)
    except ValueError as error:
        raise base.bad_usage(f"--at: {error}") from error


def _run(plan: Plan) -> Report:
    with base.progress_bar() as bar:
        task = bar.add_task(plan.sweep.name, total=None)

        def show(work: Work) -> None:
            name, tried = work.job.pass_.full_name, work.tries.tried if work.tries else 0
            bar.update(task, description=name, total=work.result.due, completed=tried)

        try:
            run = runs.run(replace(plan, progress=show))
        except Busy:
            return Report(plan.sweep, Report.LOCKED)
    upkeep.after(run)
    if plan.whole:
        # Serve the console's requests too, so that Retry works with cron and no runner.
        with suppress(Busy):
            requests.serve(plan.sweep)
            bulk.serve(plan.sweep)
    return Report(plan.sweep, run.status, list(run.results.order_by("pk")))


def _remarks(plans: list[Plan], only: Workspace | None) -> dict[str, str]:
    workspaces = Workspace.objects.filter(pk=only.pk) if only else Workspace.objects.all()
    passes = [pass_ for plan in plans for pass_ in plan.passes]
    return retries.read_all_workspaces(
        lambda: {each.full_name: each.remark(workspaces) for each in passes if each.remark}
    )


def _exit(outcomes: list[Report], *, dry_run: bool) -> None:
    def named(status: str) -> str:
        return ", ".join(each.sweep.name for each in outcomes if each.status == status)

    if names := named(Run.Status.FAILED):
        raise CommandError(f"Something failed in {names}. The console's exceptions have the cause.")
    if (names := named(Run.Status.BRAKED)) and not dry_run:
        raise CommandError(f"The brake stopped a pass in {names}.")
    if names := named(Report.LOCKED):
        raise CommandError(f"Another run holds the lock of {names}.", returncode=base.LOCKED)
