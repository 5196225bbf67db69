"""The audit log, its export, and a run's page, which shows the events that the run wrote."""

import json
from typing import Any

from django.http import Http404, HttpResponse

from sweeps.declare.passes import find_pass
from sweeps.formats.base import pages
from sweeps.formats.history import Events
from sweeps.models import Event, Run, RunLock
from sweeps.status.stranded import MOST_COUNTED
from sweeps.views.audit.filters import AuditFilter
from sweeps.views.kit.console import Console
from sweeps.views.kit.downloads import csv_download
from sweeps.views.kit.pages import list_page
from sweeps.views.kit.paging import newest_first

COLUMNS = (
    "id",
    "at",
    "workspace",
    "kind",
    "record_type",
    "record_ref",
    "actor",
    "run",
    "reason",
    "payload",
)
MOST_EXPORTED = 1_000_000


@list_page
def event_list(console: Console) -> HttpResponse:
    form = AuditFilter(console, console.request.GET)
    events = newest_first(form.events(), form.chosen().get("before"))
    return console.render("sweeps/audit.html", form=form, events=events)


@list_page
def run_detail(console: Console, pk: int) -> HttpResponse:
    """A member sees a run only if it changed a record in their workspace. Events outlast runs."""
    form = AuditFilter(console, {"run": pk, "before": console.request.GET.get("before")})
    if "run" not in form.chosen():
        raise Http404
    run, is_staff = Run.objects.filter(pk=pk).first(), console.access.sees_installation
    if not (run and is_staff) and not console.access.visible(Event.objects.filter(run=pk)).exists():
        raise Http404
    changes = form.events()
    results = run.results.order_by("pk") if run and is_staff else []
    running = run and not run.finished_at and RunLock.objects.is_held(run.sweep)
    return console.render(
        "sweeps/run.html",
        number=pk,
        run=run,
        is_running=running,
        results=[(each, find_pass(each.pass_name)) for each in results if each.due or each.note],
        count=changes[:MOST_COUNTED].count(),
        events=newest_first(changes, form.chosen().get("before")),
    )


@list_page
def export(console: Console) -> Any:
    form = AuditFilter(console, console.request.GET)
    events = form.events()
    if form.errors or events.order_by()[MOST_EXPORTED:].exists():
        why = f"The filter must be valid, and match at most {MOST_EXPORTED:,} events."
        return HttpResponse(why, "text/plain", status=400)
    name = f"run-{run}.csv" if (run := form.chosen().get("run")) else "audit.csv"
    return csv_download(name, COLUMNS, map(_cells, pages(events)))


def _cells(event: Event) -> list[object]:
    record = Events().exported(event, event.workspace.slug if event.workspace else None)
    record["payload"] = json.dumps(record["payload"], ensure_ascii=False)
    return [record.get(name) for name in COLUMNS]
