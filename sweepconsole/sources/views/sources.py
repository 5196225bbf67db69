"""The page of sources, and its Test button."""

from dataclasses import dataclass
from importlib import import_module

from django.db.models import Count, Q
from django.http import Http404, HttpResponse

from sweepconsole.sources import names
from sweepconsole.sources.models import OPEN, Finding, Scan
from sweepconsole.sources.rules import loading
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps.declare.passes import find_sweep
from sweeps.models import SweepException, Workspace
from sweeps.problems import Problem
from sweeps.status.health import SweepHealth
from sweeps.text.wording import counted
from sweeps.views.kit.console import Caution, Console, require_operator
from sweeps.views.kit.pages import click, list_page


@dataclass(frozen=True)
class RuleLine:
    full_name: str
    rule: Rule | None  # None if it has a fault.
    scan: Scan | None
    open_count: int
    problems: list[SweepException]

    @property
    def name(self) -> str:
        return self.full_name.partition(".")[2]


@dataclass(frozen=True)
class SourceCard:
    source: Source
    health: SweepHealth
    can_test: bool
    outages: list[SweepException]
    rules: list[RuleLine]


@list_page
def source_list(console: Console) -> HttpResponse:
    file = loading.current()
    homes = console.access.workspaces().filter(
        slug__in=[s.workspace for s in file.sources.values()]
    )
    homes = homes.filter(pk=console.workspace.pk) if console.workspace else homes
    ids = dict(homes.values_list("slug", "pk"))
    sees_all = console.access.is_superuser and not console.workspace
    cards = [
        _card(console, file.sources[each.sweep.name], each, ids.get(each.sweep.workspace))
        for each in console.health
        if each.sweep.workspace and (sees_all or each.sweep.workspace in ids)
    ]
    return console.render(
        "sweepconsole/sources/sources.html",
        cards=cards,
        faults=file.faults if console.access.sees_installation else [],
        is_edited=(cards or console.access.sees_installation) and file.on_disk() is not file,
    )


def _card(console: Console, source: Source, health: SweepHealth, home: int | None) -> SourceCard:
    file, prefix = loading.current(), f"{source.name}."
    own = {"workspace": home, "rule__startswith": prefix}
    scans = {each.rule: each for each in Scan.objects.filter(**own)}
    counts = dict(Finding.objects.filter(OPEN, **own).values_list("rule").annotate(Count("pk")))
    outage = Q(
        kind=SweepException.SERVICE_UNAVAILABLE,
        record_id__in=[source.name, names.of_api(source.name)],
    )
    stopping = SweepException.PASS_FAILED, SweepException.BRAKE_HELD
    failure = Q(kind__in=stopping, pass_name__startswith=prefix)
    skipped = Q(kind=names.ROWS_SKIPPED, record_ref__startswith=prefix)
    problems = list(console.exceptions().open().filter(outage | failure | skipped))
    lines = [
        RuleLine(
            name,
            file.rules.get(name),
            scans.get(name),
            counts.get(name, 0),
            [each for each in problems if _is_about(each, name)],
        )
        for name in file.names
        if name.startswith(prefix)
    ]
    outages = [each for each in problems if each.kind == SweepException.SERVICE_UNAVAILABLE]
    return SourceCard(source, health, console.access.can_operate(home), outages, lines)


def _is_about(problem: SweepException, rule: str) -> bool:
    if problem.kind == names.ROWS_SKIPPED:
        return problem.record_ref == rule
    return any(problem.pass_name == names.of_pass(verb, rule) for verb in names.VERBS)


@click
def test(console: Console, name: str) -> str:
    file = loading.current()
    if (source := file.sources.get(name)) is None or find_sweep(name) not in console.sweeps:
        raise Http404
    home = Workspace.objects.filter(slug=source.workspace).values_list("pk", flat=True).first()
    require_operator(console.access.can_operate(home), "test a source")
    rules = file.rules_of(name)
    # Imported late, so that an installation with no sources never loads SQLAlchemy.
    checking = import_module("sweepconsole.sources.checking")
    verdicts = checking.check(source, rules, console.now, thorough=False)
    faults = [f"{each.rule}: {each.cause}" for each in file.all_faults if each.source == name]
    faults += [f"{each.rule}: {text}" for each in verdicts for text in each.faults]
    if faults:
        raise Problem(" ".join(each.removeprefix(": ") for each in faults)[:1500])
    passed = f"{name} answered, and accepted {counted(len(rules), 'rule')}."
    warnings = [f"{each.rule}: {text}" for each in verdicts for text in each.warnings]
    return Caution(" ".join([passed, *warnings])[:1500]) if warnings else passed
