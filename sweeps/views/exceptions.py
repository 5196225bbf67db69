from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponse

from sweeps import record_actions
from sweeps.models import RunRequest, Severity, SweepException
from sweeps.stranded import MOST_COUNTED
from sweeps.views.console import Console, page
from sweeps.views.forms import FilterForm

PAGE = 50


@page
def exception_list(console: Console) -> HttpResponse:
    chosen = FilterForm(console.request.GET).chosen()
    found = console.exceptions()
    if text := chosen.get("q"):
        found = found.filter(
            Q(record_ref__icontains=text) | Q(message__icontains=text) | Q(kind__icontains=text)
        )
    if slug := chosen.get("workspace"):
        found = found.filter(workspace__slug=slug)
    if cause := chosen.get("cause"):
        found = found.filter(cause=cause)

    tabs = {
        "open": ("Need a look", found.pressing(console.now)),
        "snoozed": ("Snoozed", found.open().filter(snoozed_until__gt=console.now)),
        "info": ("Informational", found.open().filter(severity=Severity.INFO)),
        "closed": ("Closed", found.filter(closed_at__isnull=False)),
    }
    show = chosen["show"] if chosen.get("show") in tabs else "open"
    listed = tabs[show][1].with_backoff().select_related("workspace")
    if before := chosen.get("before"):
        listed = listed.filter(pk__lt=before)
    retrying = Exists(RunRequest.objects.filter(exception=OuterRef("pk"), finished_at=None))
    rows: list[Any] = list(listed.annotate(retrying=retrying).order_by("-pk")[: PAGE + 1])
    return console.render(
        "sweeps/exceptions.html",
        chosen=chosen,
        show=show,
        tabs=[(key, label, each[:MOST_COUNTED].count()) for key, (label, each) in tabs.items()],
        rows=[(row, _can_retry(row, console)) for row in rows[:PAGE]],
        older=rows[PAGE - 1].pk if len(rows) > PAGE else None,
        any_retrying=any(row.retrying for row in rows),
        workspaces=console.access.workspaces(),
    )


def _can_retry(row: SweepException, console: Console) -> bool:
    failed = row.kind == SweepException.RECORD_FAILED or bool(record_actions.retrying(row))
    return row.is_open and failed and console.access.can_operate(row.workspace_id)
