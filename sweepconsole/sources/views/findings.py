"""The list of findings, and a finding's page."""

from django import forms
from django.http import HttpResponse

from sweepconsole.sources import names
from sweepconsole.sources.models import OPEN, TO_APPROVE, Finding, Scan, Status
from sweepconsole.sources.rules import loading, values
from sweepconsole.sources.rules.schema import Rule
from sweeps import Refused
from sweeps.declare.values import worth
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.pages import list_page, page
from sweeps.views.records import record_pages

MOST_RELATED = 20

TABS = record_pages.status_tabs(Status) | {"to_approve": TO_APPROVE}


class FindingFilter(FilterForm):
    rule = forms.CharField(required=False, max_length=200)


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
