"""The audit log, and a run's page, which is that log narrowed to what the run changed."""

import codecs
import csv
import json
from tempfile import SpooledTemporaryFile
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpResponse

from sweeps.context import SYSTEM
from sweeps.declarations import find_pass
from sweeps.models import Event, Run, RunLock
from sweeps.records import formulas
from sweeps.records.formats import pages
from sweeps.records.history import Events
from sweeps.stranded import MOST_COUNTED
from sweeps.views.console import Console
from sweeps.views.forms import FilterForm, MomentField, id_field
from sweeps.views.pages import list_page
from sweeps.views.paging import newest_first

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

_LOOKUPS = {
    "q": "record_ref__icontains",
    "kind": "kind__icontains",
    "actor": "actor__iexact",
    "run": "run",
    "since": "at__gte",
    "until": "at__lt",
}


class AuditFilter(FilterForm):
    kind = forms.CharField(required=False, max_length=200)
    actor = forms.CharField(required=False, max_length=200)
    people = forms.BooleanField(required=False)
    run = id_field()
    since = MomentField()
    until = MomentField(is_deadline=True)

    def events(self, console: Console) -> QuerySet[Event]:
        chosen = self.chosen()
        if "kind" in chosen:  # As pages word it, too.
            chosen["kind"] = chosen["kind"].replace(" ", ".", 1).replace(" ", "_")
        found = console.focus.visible(Event.objects.select_related("workspace"))
        found = found.filter(**{_LOOKUPS[name]: chosen[name] for name in _LOOKUPS.keys() & chosen})
        return found.exclude(actor=SYSTEM) if "people" in chosen else found


@list_page
def event_list(console: Console) -> HttpResponse:
    form = AuditFilter(console.request.GET)
    events = newest_first(form.events(console), form.chosen().get("before"))
    return console.render("sweeps/audit.html", form=form, events=events)


@list_page
def run_detail(console: Console, pk: int) -> HttpResponse:
    """A member sees a run only if it changed something of theirs. Its events outlast it."""
    form = AuditFilter({"run": pk, "before": console.request.GET.get("before")})
    if "run" not in form.chosen():
        raise Http404
    run, is_staff = Run.objects.filter(pk=pk).first(), console.access.sees_installation
    if not (run and is_staff) and not console.access.visible(Event.objects.filter(run=pk)).exists():
        raise Http404
    changes = form.events(console)
    results = run.results.order_by("pk") if run and is_staff else []
    return console.render(
        "sweeps/run.html",
        number=pk,
        run=run,
        is_running=run
        and run.finished_at is None
        and RunLock.objects.held().filter(pk=run.sweep).exists(),
        results=[(each, find_pass(each.pass_name)) for each in results if each.due or each.note],
        count=changes[:MOST_COUNTED].count(),
        events=newest_first(changes, form.chosen().get("before")),
    )


@list_page
def export(console: Console) -> Any:
    """Written out before it is sent, since a streamed body would be read outside the scope."""
    form = AuditFilter(console.request.GET)
    events = form.events(console)
    if form.errors or events.order_by()[MOST_EXPORTED:].exists():
        why = f"The filter must make sense, and match at most {MOST_EXPORTED:,} events."
        return HttpResponse(why, "text/plain", status=400)
    file = SpooledTemporaryFile(1_000_000)  # noqa: SIM115  The response closes it.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))
    writer.writerow(COLUMNS)
    for event in pages(events):
        record = Events().exported(event, event.workspace.slug if event.workspace else None)
        record["payload"] = json.dumps(record["payload"], ensure_ascii=False)
        writer.writerow(formulas.defuse(str(record.get(name) or "")) for name in COLUMNS)
    file.seek(0)
    name = f"run-{run}.csv" if (run := form.chosen().get("run")) else "audit.csv"
    return FileResponse(
        file, as_attachment=True, filename=name, content_type="text/csv; charset=utf-8"
    )
