"""What the pages of any app's records are built from, and a page for those that have none."""

from collections.abc import Container, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from sweeps.links import has_link, has_plain_page
from sweeps.models import Event
from sweeps.registry import find_record_type, record_type
from sweeps.sql import among
from sweeps.text import escaped
from sweeps.views import explaining
from sweeps.views.buttons import buttons as buttons
from sweeps.views.buttons import with_buttons as with_buttons
from sweeps.views.console import Console
from sweeps.views.forms import FilterForm
from sweeps.views.pages import page
from sweeps.views.paging import newest_first

MOST_EXCEPTIONS = 50


def listing(console: Console, records: QuerySet[Any], tabs: Mapping[str, Q]) -> dict[str, Any]:
    """A filtered page of records, newest first, for `sweeps/records.html`."""
    type_, chosen = record_type(records.model), FilterForm(console.request.GET).chosen()
    found = console.focus.visible(records)
    if text := chosen.get("q"):
        found = type_.matching(found, text)
    show = chosen["show"] if chosen.get("show") in tabs else "all"
    found = found.filter(tabs.get(show, Q())).select_related("workspace")
    listed = newest_first(found, chosen.get("before"))
    flagged = console.exceptions().pressing(console.now)
    flagged = flagged.filter(record_type=type_.label, record_id__in=[row.pk for row in listed.rows])
    exceptions = {each.record_id: each for each in flagged}
    return {
        "title": type_.plural,
        "chosen": chosen,
        "tabs": ["all", *tabs],
        "show": show,
        "rows": [(row, exceptions.get(str(row.pk))) for row in listed.rows],
        "older": listed.older,
    }


def history(
    console: Console, *records: QuerySet[Any], routine: Container[str] = ()
) -> dict[str, Any]:
    """For `sweeps/record.html`: a record's outlook, exceptions and events, and then its parts'.

    `routine` names the passes that are listed, but never given as what happens next.
    """
    about = Q(pk__in=[])
    for rows in records:
        type_ = record_type(rows.model)
        theirs = among("record_id", rows.values_list(type_.key_sql, flat=True))
        about |= theirs & Q(record_type=type_.label)
    before = FilterForm(console.request.GET).chosen().get("before")
    exceptions = console.exceptions().filter(about).order_by("-pk")
    return {
        "why": explaining.explain(console, *records, routine=routine),
        "events": newest_first(console.access.visible(Event.objects.filter(about)), before),
        "open_exceptions": exceptions.open()[:MOST_EXCEPTIONS],
        "closed_exceptions": exceptions.exclude(closed_at=None)[:MOST_EXCEPTIONS],
    }


@page
def detail(console: Console, label: str) -> HttpResponse:
    """Every link to a record by its key comes here. A host's own page may not say why."""
    if (type_ := find_record_type(label)) is None:
        raise Http404
    try:
        this = console.access.visible(type_.records([escaped(console.request.GET.get("key", ""))]))
        record = get_object_or_404(this.annotate(sweeps_ref=type_.ref_sql))
    except (ValidationError, OverflowError):
        raise Http404 from None
    if not has_plain_page(type_):
        if not has_link(type_):
            raise Http404
        return redirect(record)
    return console.render(
        "sweeps/plain_record.html",
        record=record,
        type=type_,
        worth=type_.worth(record),
        buttons=buttons(console, record),
        **history(console, this),
    )
