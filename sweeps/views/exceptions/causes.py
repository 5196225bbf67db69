"""Exceptions grouped by cause, and one cause's page."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect

from sweeps.actions import exception_actions
from sweeps.models import BulkAction, Cause, Severity, SweepException
from sweeps.problems import Problem
from sweeps.status import cause_summaries
from sweeps.views.exceptions import bulk
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.exceptions.listing import rows_of
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm, OptionalNoteForm
from sweeps.views.kit.pages import click, list_page

PAGE = 25
SAMPLE = 10


@list_page
def cause_list(console: Console) -> HttpResponse:
    after = FilterForm(console.request.GET).chosen().get("after", "")
    found = cause_summaries.pressing(console.focus, console.now, after=after, most=PAGE + 1)
    more = found[PAGE - 1].cause.fingerprint if len(found) > PAGE else ""
    return console.render("sweeps/causes.html", summaries=found[:PAGE], more=more)


@list_page
def detail(console: Console, fingerprint: str) -> HttpResponse:
    if (summary := cause_summaries.one(fingerprint, console.focus, console.now)) is None:
        if console.workspace and cause_summaries.one(fingerprint, console.access, console.now):
            return redirect(f"{console.request.path}?workspace=")  # It is another workspace's.
        raise Http404
    query = QueryDict(mutable=True)
    query.update({"group": fingerprint, "workspace": console.request.GET.get("workspace", "")})
    if summary.cause.severity == Severity.INFO:
        query["show"] = "info"
    filter_ = ExceptionFilter(console, query)
    listed = rows_of(filter_, SAMPLE)
    if summary.service:
        listed["query"] = filter_.as_query(service=summary.service)
    parts = console.focus.visible(Cause.objects.filter(fingerprint=fingerprint, open_count__gt=0))
    return console.render(
        "sweeps/cause.html",
        summary=summary,
        parts=parts.exclude(workspace=None)
        .select_related("workspace")
        .order_by("-open_count")[:SAMPLE],
        may_acknowledge=console.access.operable(parts).filter(acknowledged_by="").exists(),
        actions=bulk.latest(console, BulkAction.objects.filter(query__contains=fingerprint), 5),
        count=summary.figures.count,
        is_brake=summary.cause.kind == SweepException.BRAKE_HELD and summary.latest.is_open,
        **listed,
    )


@click
def acknowledge(console: Console, fingerprint: str) -> str:
    narrowed = console.narrowed_to(console.request.POST.get("workspace", ""))
    if not (
        causes := narrowed.focus.visible(Cause.objects.filter(fingerprint=fingerprint))
    ).exists():
        raise Http404
    if not (theirs := console.access.operable(causes)).exists():
        raise PermissionDenied("Viewers cannot acknowledge a cause. Ask for the operator role.")
    note = console.submitted(OptionalNoteForm).cleaned_data["note"]
    if not exception_actions.acknowledge(theirs, console.context(note)):
        raise Problem("It has been acknowledged already, or is over.")
    return "Acknowledged. Others can see that you are on it, and retries go on."
