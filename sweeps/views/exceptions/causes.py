"""Exceptions grouped by cause, and one cause's page."""

from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect

from sweeps.actions import exception_actions
from sweeps.models import BulkAction, Cause, Severity, SweepException
from sweeps.problems import Problem
from sweeps.status import cause_summaries
from sweeps.views.exceptions import bulk
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.exceptions.listing import rows_of
from sweeps.views.kit.console import Console, require_operator
from sweeps.views.kit.pages import click, list_page

PAGE = 25
SAMPLE = 10


@list_page
def cause_list(console: Console) -> HttpResponse:
    after = console.filters.get("after", "")
    found = cause_summaries.pressing(console.focus, console.now, after=after, most=PAGE + 1)
    more = found[PAGE - 1].cause.fingerprint if len(found) > PAGE else ""
    return console.render("sweeps/causes.html", summaries=found[:PAGE], more=more)


@list_page
def detail(console: Console, fingerprint: str) -> HttpResponse:
    if (summary := cause_summaries.find(fingerprint, console.focus, console.now)) is None:
        if console.workspace and cause_summaries.find(fingerprint, console.access, console.now):
            return redirect(f"{console.request.path}?workspace=")  # Only other workspaces have it.
        raise Http404
    query = QueryDict(mutable=True)
    query.update({"group": fingerprint, "workspace": console.request.GET.get("workspace", "")})
    if summary.cause.severity == Severity.INFO:
        query["show"] = "info"
    filter_ = ExceptionFilter(console, query)
    listed = rows_of(filter_, SAMPLE)
    if summary.service:
        listed["query"] = filter_.as_query(service=summary.service)
    causes = console.focus.visible(Cause.objects.filter(fingerprint=fingerprint, open_count__gt=0))
    by_workspace = causes.exclude(workspace=None).select_related("workspace")
    return console.render(
        "sweeps/cause.html",
        summary=summary,
        by_workspace=by_workspace.order_by("-open_count")[:SAMPLE],
        may_acknowledge=console.access.operable(causes).filter(acknowledged_by="").exists(),
        actions=bulk.latest(console, BulkAction.objects.filter(query__contains=fingerprint), 5),
        count=summary.figures.count,
        is_brake=summary.cause.kind == SweepException.BRAKE_HELD and summary.latest.is_open,
        **listed,
    )


@click
def acknowledge(console: Console, fingerprint: str) -> str:
    narrowed = console.narrowed_to(console.request.POST.get("workspace", ""))
    causes = narrowed.focus.visible(Cause.objects.filter(fingerprint=fingerprint))
    if not causes.exists():
        raise Http404
    operable = console.access.operable(causes)
    require_operator(operable.exists(), "acknowledge a cause")
    if not exception_actions.acknowledge(operable, console.context_with_note(required=False)):
        raise Problem("This cause is already acknowledged, or has no open exceptions.")
    return "Acknowledged. Others can see that you are on it, and retries go on."
