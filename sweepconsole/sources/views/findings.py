"""The list of findings, and a finding's page."""

from django import forms
from django.db.models import Q
from django.http import HttpResponse

from sweepconsole.sources import names
from sweepconsole.sources.models import OPEN, TO_APPROVE, Finding, Scan, Status
from sweepconsole.sources.rules import loading, values
from sweepconsole.sources.rules.schema import Rule
from sweeps import Refused
from sweeps.declare.values import worth
from sweeps.models import Cause
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.pages import list_page, page
from sweeps.views.records import record_pages

MOST_RELATED = 20


class FindingFilter(FilterForm):
    rule = forms.CharField(required=False, max_length=200)


@list_page
def finding_list(console: Console) -> HttpResponse:
    form = FindingFilter(console.request.GET)
    rule = form.chosen().get("rule")
    findings = Finding.objects.filter(rule=rule) if rule else Finding.objects.all()
    current = [each for name, each in loading.current().rules.items() if rule in (None, name)]
    approvable = TO_APPROVE & Q(digest__in=[each.digest for each in current])
    tabs = record_pages.status_tabs(Status) | {"to_approve": approvable}
    # By cause, so that approving a rule's findings takes along no other's, and no order or refund.
    approving = {names.of_pass("approve", each.full_name): each.full_name for each in current}
    causes = Cause.objects.filter(
        kind=names.APPROVAL_NEEDED, pass_name__in=approving, open_count__gt=0
    )
    causes = console.access.operable(console.focus.visible(causes)).order_by("pass_name", "pk")
    return console.render(
        "sweepconsole/sources/findings.html",
        causes=[(approving[each.pass_name], each) for each in causes],
        hint="Reference",
        rules=console.focus.visible(Scan.objects.order_by("rule")).values_list("rule", flat=True),
        **record_pages.listing(console, findings, tabs, form),
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    finding = console.get_or_404(Finding.objects.select_related("workspace"), pk)
    rule = loading.current().unedited(finding.rule)
    rule = rule if rule and rule.digest == finding.digest else None
    own = {"workspace": finding.workspace_id, "rule": finding.rule}
    same_row = Finding.objects.filter(key=finding.key, **own).exclude(pk=pk).order_by("-pk")
    passes = [names.of_pass(verb, finding.rule) for verb in names.VERBS] if rule else []
    context = record_pages.page_context(console, finding, passes=passes)
    return console.render(
        "sweepconsole/sources/finding.html",
        awaits_approval=Finding.objects.filter(TO_APPROVE, pk=pk).exists(),
        finding=finding,
        rule=rule,
        scan=Scan.objects.filter(**own).first(),
        worth=worth(finding),
        columns=list(values.all_readable(finding.columns).items()),
        conditions=_conditions(finding, rule),
        repair=_repair(finding, rule) if rule else "",
        related=[*same_row.filter(OPEN), *same_row.filter(~OPEN)[:MOST_RELATED]],
        **context | ({} if rule else {"buttons": []}),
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
