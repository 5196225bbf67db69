"""Read the rules file when Django starts. With no file, SQLAlchemy is never imported."""

from collections.abc import Iterator
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core import checks
from django.db.models import Q, QuerySet

from sweepconsole.sources import actions, names
from sweepconsole.sources.models import OPEN, TO_APPROVE, Finding, Scan
from sweepconsole.sources.rules import loading
from sweeps import Action, Context, Due, register
from sweeps.checks import CHECKS_TAG
from sweeps.declare.passes import catalog
from sweeps.declare.pruning import prune
from sweeps.declare.refreshes import Change, Refresh
from sweeps.passes.housekeeping import housekeeping
from sweeps.problems import Problem


def install(path: str | Path) -> None:
    """Make this file's sources the process's own, in place of any earlier ones."""
    catalog[:] = [sweep for sweep in catalog if not sweep.workspace]
    taken = {sweep.name for sweep in catalog} | {"deliveries"}
    file = loading.load(Path(path).expanduser().absolute(), taken) if path else loading.RulesFile()
    loading.use(file)
    if file.sources:
        import_module("sweepconsole.sources.declaring").declare(file)
    # A process that has another version of the rule cannot show what would run.
    approvable = TO_APPROVE & Q(digest__in=["", *(rule.digest for rule in file.rules.values())])
    register(
        Finding,
        ref="ref",
        value=("amount", "currency"),
        page="sources:findings",
        actions={
            "Approve": Action(actions.approve, when=approvable, approves=[names.APPROVAL_NEEDED])
        },
    )


install(settings.SWEEPCONSOLE_RULES)
register(Scan, ref="rule")


@checks.register(CHECKS_TAG)
def check_rules_file(**_: Any) -> list[checks.CheckMessage]:
    """Only a warning, because a fault in one rule must not stop the other sweeps."""
    faults = loading.current().all_faults
    return [checks.Warning(str(each), id="sources.W001") for each in faults]


def _require_readable(context: Context) -> Iterator[Change]:
    """A source that cannot be read has no sweep of its own to fail, and has not been removed."""
    if faults := loading.current().faults:
        raise Problem(" ".join(map(str, faults)))
    yield from ()


@housekeeping.bulk(
    Due(
        Scan,
        at="next_at",
        after=timedelta(minutes=15),  # A process with another file may still be scanning it.
        when={"The rules file lacks it": lambda context: ~Q(rule__in=loading.current().names)},
    ),
    refresh=Refresh("The rules file", _require_readable),
    audit=False,
)
def forget_removed_rules(scans: QuerySet[Scan], context: Context) -> None:
    """Close the findings and exceptions of sources that have left the rules file."""
    actions.forget(scans, context)


prune(
    housekeeping,
    "prune_findings",
    "Delete findings that closed long ago, with their copies of the rows.",
    Due(Finding, at="closed_at", after=timedelta(days=90), when={"It is closed": ~OPEN}),
)
