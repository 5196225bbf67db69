"""Exceptions grouped by cause, and one cause's page."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect

from sweeps import actions
from sweeps.insight import troubles
from sweeps.models import BulkAction, Cause, Severity, SweepException
from sweeps.problems import Problem
from sweeps.views import bulk
from sweeps.views.console import Console
from sweeps.views.exceptions import rows_of
from sweeps.views.filters import ExceptionFilter
from sweeps.views.forms import FilterForm, OptionalNoteForm
from sweeps.views.pages import click, list_page

PAGE = 25
SAMPLE = 10


@list_page
def cause_list(console: Console) -> HttpResponse:
    after = FilterForm(console.request.GET).chosen().get("after", "")
    found = troubles.pressing(console.focus, console.now, after=after, most=PAGE + 1)
    more = found[PAGE - 1].cause.fingerprint if len(found) > PAGE else ""
    return console.render("sweeps/causes.html", troubles=found[:PAGE], more=more)


@list_page
def detail(console: Console, fingerprint: str) -> HttpResponse:
    if (trouble := troubles.one(fingerprint, console.focus, console.now)) is None:
        if console.workspace and troubles.one(fingerprint, console.access, console.now):
            return redirect(f"{console.request.path}?workspace=")  # It is another workspace's.
        raise Http404
    query = QueryDict(mutable=True)
    query.update({"group": fingerprint, "workspace": console.request.GET.get("workspace", "")})
    if trouble.cause.severity == Severity.INFO:
        query["show"] = "info"
    filter_ = ExceptionFilter(console, query)
    listed = rows_of(filter_, SAMPLE)
    if trouble.service:
        listed["query"] = filter_.as_query(service=trouble.service)
    parts = console.focus.visible(Cause.objects.filter(fingerprint=fingerprint, open_count__gt=0))
    return console.render(
        "sweeps/cause.html",
        trouble=trouble,
        parts=parts.exclude(workspace=None)
        .select_related("workspace")
        .order_by("-open_count")[:SAMPLE],
        may_acknowledge=console.access.operable(parts).filter(acknowledged_by="").exists(),
        actions=bulk.latest(console, BulkAction.objects.filter(query__contains=fingerprint), 5),
        count=trouble.figures.count,
        is_brake=trouble.cause.kind == SweepException.BRAKE_HELD and trouble.latest.is_open,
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
    if not actions.acknowledge(theirs, console.context(note)):
        raise Problem("It has been acknowledged already, or is over.")
    return "Acknowledged. Others can see that you are on it, and retries go on."
