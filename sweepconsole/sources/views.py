"""The pages of sources and findings. They show what was stored: only Test asks a source."""

from dataclasses import dataclass
from importlib import import_module

from django import forms
from django.db.models import Count, Q
from django.http import Http404, HttpResponse

from sweepconsole.sources import names
from sweepconsole.sources.models import OPEN, TO_APPROVE, Finding, Scan, Status
from sweepconsole.sources.rules import loading, values
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps import Refused
from sweeps.declare.passes import find_sweep
from sweeps.declare.values import worth
from sweeps.models import SweepException, Workspace
from sweeps.problems import Problem
from sweeps.status.health import SweepHealth
from sweeps.text.wording import counted
from sweeps.views.kit.console import Caution, Console, require_operator
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.pages import click, list_page, page
from sweeps.views.records import record_pages

MOST_RELATED = 20

TABS = record_pages.status_tabs(Status) | {"to_approve": TO_APPROVE}


class FindingFilter(FilterForm):
    rule = forms.CharField(required=False, max_length=200)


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
    faults = file.faults if console.access.sees_installation else []
    return console.render("sweepconsole/sources/sources.html", cards=cards, faults=faults)


def _card(console: Console, source: Source, health: SweepHealth, home: int | None) -> SourceCard:
    file, prefix = loading.current(), f"{source.name}."
    own = {"workspace": home, "rule__startswith": prefix}
    scans = {each.rule: each for each in Scan.objects.filter(**own)}
    counts = dict(Finding.objects.filter(OPEN, **own).values_list("rule").annotate(Count("pk")))
    outage = Q(
        kind=SweepException.SERVICE_UNAVAILABLE,
        record_id__in=[source.name, names.of_api(source.name)],
    )
    failure = Q(kind=SweepException.PASS_FAILED, record_id__startswith=prefix)
    skipped = Q(kind=names.ROWS_SKIPPED, record_ref__startswith=prefix)
    problems = list(console.exceptions().open().filter(outage | failure | skipped))
    lines = [
        RuleLine(
            name,
            file.rules.get(name),
            scans.get(name),
            counts.get(name, 0),
            [each for each in problems if name in (each.record_id, each.record_ref)],
        )
        for name in file.names
        if name.startswith(prefix)
    ]
    outages = [each for each in problems if each.kind == SweepException.SERVICE_UNAVAILABLE]
    return SourceCard(source, health, console.access.can_operate(home), outages, lines)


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
    faults += [f"{each.rule or name}: {text}" for each in verdicts for text in each.faults]
    if faults:
        raise Problem(" ".join(faults)[:1500])
    passed = f"{name} answered, and accepted {counted(len(rules), 'rule')}."
    warnings = [f"{each.rule}: {text}" for each in verdicts for text in each.warnings]
    return Caution(" ".join([passed, *warnings])[:1500]) if warnings else passed


@list_page
def finding_list(console: Console) -> HttpResponse:
    form = FindingFilter(console.request.GET)
    rule = form.chosen().get("rule")
    findings = Finding.objects.filter(rule=rule) if rule else Finding.objects.all()
    return console.render(
        "sweepconsole/sources/findings.html",
        hint="Reference",
        rules=console.focus.visible(Scan.objects.order_by("rule")).values_list("rule", flat=True),
        **record_pages.listing(console, findings, TABS, form),
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    finding = console.get_or_404(Finding.objects.select_related("workspace"), pk)
    rule = loading.current().rules.get(finding.rule)
    rule = rule if rule and rule.digest == finding.digest else None
    own = {"workspace": finding.workspace_id, "rule": finding.rule}
    same_row = Finding.objects.filter(key=finding.key, **own).exclude(pk=pk).order_by("-pk")
    passes = [names.of_pass(verb, finding.rule) for verb in names.VERBS] if rule else []
    return console.render(
        "sweepconsole/sources/finding.html",
        finding=finding,
        rule=rule,
        scan=Scan.objects.filter(**own).first(),
        worth=worth(finding),
        columns=list(values.all_readable(finding.columns).items()),
        conditions=_conditions(finding, rule),
        repair=_repair(finding, rule) if rule else "",
        related=[*same_row.filter(OPEN), *same_row.filter(~OPEN)[:MOST_RELATED]],
        **record_pages.page_context(console, finding, passes=passes),
    )


def _conditions(finding: Finding, rule: Rule | None) -> list[tuple[str, bool, str]]:
    """Each one's name, whether it held, and its SQL."""
    texts = rule.conditions_in_words if rule else {}
    if finding.status == Status.CLEARED:
        return [(k, holds, texts.get(k, "")) for k, holds in (finding.conditions or {}).items()]
    return [(name, True, text) for name, text in texts.items()]


def _repair(finding: Finding, rule: Rule) -> str:
    row = finding.columns
    try:
        if rule.http:
            return rule.http.shown(rule.full_name, row)
    except Refused as refusal:
        return str(refusal)
    written = (
        each.sql.write(lambda name: values.as_literal(row[name])) for each in rule.statements
    )
    return "\n".join(f"{each};" for each in written)
