"""Context for any app's record list and record page, and a generic page for other records."""

from collections.abc import Container, Mapping
from typing import Any

from django.db.models import Model, Q, QuerySet, TextChoices
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from sweeps.declare import parts, values
from sweeps.declare.registry import record_type
from sweeps.declare.search import matching
from sweeps.models import Event, Workspace
from sweeps.status.links import has_link, has_plain_page
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.matches import with_matches
from sweeps.views.kit.pages import page
from sweeps.views.kit.paging import newest_first
from sweeps.views.records import explaining
from sweeps.views.records.buttons import buttons

MOST_EXCEPTIONS = 50


def status_tabs(statuses: type[TextChoices]) -> dict[str, Q]:
    return {status: Q(status=status) for status in statuses.values}


def listing(
    console: Console, records: QuerySet[Any], tabs: Mapping[str, Q], form: FilterForm | None = None
) -> dict[str, Any]:
    """A filtered page of records, newest first, for `sweeps/records.html`.

    Pass `form` if the list has more filters than the search text. The caller applies those.
    """
    form = form or FilterForm(console.request.GET)
    type_, chosen = record_type(records.model), form.chosen()
    found = console.focus.visible(records)
    if text := chosen.get("q"):
        found = matching(found, text)
    show = chosen["show"] if chosen.get("show") in tabs else "all"
    found = found.filter(tabs.get(show, Q())).select_related("workspace")
    listed = newest_first(found, chosen.get("before"))
    flagged = console.exceptions().pressing(console.now)
    flagged = flagged.filter(record_type=type_.label, record_id__in=[row.pk for row in listed.rows])
    exceptions = {each.record_id: each for each in flagged}
    rows = with_matches(listed.rows, text) if text else listed.rows
    return {
        "title": type_.plural,
        "form": form,
        "chosen": chosen,
        "is_filtered": bool(chosen.keys() - {"show", "workspace", "before"}),
        "tabs": ["all", *tabs],
        "show": show,
        "rows": [(row, exceptions.get(str(row.pk))) for row in rows],
        "older": listed.older,
    }


def page_context(
    console: Console, record: Model, *, passes: Container[str] | None = None
) -> dict[str, Any]:
    """For `sweeps/record.html`: a record's buttons, outlook, exceptions and events."""
    type_ = record_type(type(record))
    this = type_.model._default_manager.filter(pk=record.pk)
    own_parts = parts.of(this)
    about = parts.about(this, *own_parts)
    events = console.access.visible(Event.objects.filter(about))
    exceptions = console.exceptions().filter(about).order_by("-pk")
    key, workspace_id = this.values_list(type_.key_sql, type_.workspace_sql).get()
    slug = Workspace.objects.filter(pk=workspace_id).values_list("slug", flat=True).first()
    timeline = {"record": f"{type_.label}:{key}", "workspace": slug or ""}
    return {
        "buttons": buttons(console, record) if type_.actions else [],
        "why": explaining.explain(console, this, *own_parts, only=passes),
        "audit_url": reverse("sweeps:audit", query=timeline),
        "events": newest_first(events, console.before),
        "open_exceptions": exceptions.open()[:MOST_EXCEPTIONS],
        "closed_exceptions": exceptions.exclude(closed_at=None)[:MOST_EXCEPTIONS],
    }


@page
def detail(console: Console, label: str) -> HttpResponse:
    """Show the generic page, which explains the record's passes, or redirect to its app's page."""
    this = console.visible_record(label, console.request.GET.get("key", ""))
    type_ = record_type(this.model)
    record = get_object_or_404(this.annotate(sweeps_ref=type_.ref_sql))
    if not has_plain_page(type_):
        if not has_link(type_):
            raise Http404
        return redirect(record)
    return console.render(
        "sweeps/plain_record.html",
        record=record,
        type=type_,
        worth=values.worth(record),
        **page_context(console, record),
    )
