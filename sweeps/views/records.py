"""What a domain's lists and record pages are made of, and the route behind their buttons."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, Q, QuerySet
from django.forms import BaseForm
from django.http import Http404
from django.urls import reverse
from django.utils.text import slugify

from sweeps import actions, record_actions
from sweeps.declarations import all_passes
from sweeps.engine.remote import unfinished
from sweeps.models import Backoff, Event, SweepException, Workspace
from sweeps.problems import Problem
from sweeps.registry import find_record_type, record_type
from sweeps.sql import among
from sweeps.views.console import REJECTED, Console, click, valid
from sweeps.views.forms import ActionForm, FilterForm

PAGE = 50
LATEST_EVENTS = 100


@dataclass(frozen=True)
class Button:
    label: str
    summary: str
    url: str
    key: str
    prefix: str  # Keeps the fields of a page's many forms apart.
    form: BaseForm | None
    note: str = ""
    error: str = ""


def listing(console: Console, records: QuerySet[Any], tabs: Mapping[str, Q]) -> dict[str, Any]:
    """A filtered page of records, newest first, for `sweeps/records.html`."""
    type_, chosen = record_type(records.model), FilterForm(console.request.GET).chosen()
    found = console.access.visible(records)
    if text := chosen.get("q"):
        found = type_.matching(found, text)
    if slug := chosen.get("workspace"):
        found = type_.within(
            found, *Workspace.objects.filter(slug=slug).values_list("pk", flat=True)
        )
    show = chosen["show"] if chosen.get("show") in tabs else "all"
    found = found.filter(tabs.get(show, Q()))
    if before := chosen.get("before"):
        found = found.filter(pk__lt=before)
    rows = list(found.select_related("workspace").order_by("-pk")[: PAGE + 1])
    flagged = console.exceptions().pressing(console.now)
    flagged = flagged.filter(record_type=type_.label, record_id__in=[row.pk for row in rows])
    exceptions = {each.record_id: each for each in flagged}
    return {
        "title": type_.plural,
        "chosen": chosen,
        "tabs": ["all", *tabs],
        "show": show,
        "rows": [(row, exceptions.get(str(row.pk))) for row in rows[:PAGE]],
        "older": rows[PAGE - 1].pk if len(rows) > PAGE else None,
        "workspaces": console.access.workspaces(),
    }


def buttons(console: Console, record: Model, *, without: str | None = None) -> list[Button]:
    """The actions that apply to the record, if this person may take them."""
    type_ = record_type(type(record))
    if not type_.actions:
        return []
    this = type_.model._default_manager.filter(pk=record.pk)
    key, home = this.values_list(type_.key_sql, type_.workspace_sql).get()
    if not console.access.can_operate(home):
        return []
    url, found = reverse("sweeps:act", args=[type_.label]), []
    for label, action in type_.actions_for(record).items():
        prefix = _prefix(type_.label, key, label)
        again = console.rejected.get(prefix, {})
        form = action.form(record, data=None, prefix=prefix) if action.form else None
        if form and again:
            form.initial = {each.name: again.get(each.html_name) for each in form.visible_fields()}
        if label != without:
            typed = again.get("note", ""), again.get("error", "")
            found.append(Button(label, action.summary, url, key, prefix, form, *typed))
    return found


def with_buttons(console: Console, records: Iterable[Model]) -> list[tuple[Any, list[Button]]]:
    return [(record, buttons(console, record)) for record in records]


def history(console: Console, *records: QuerySet[Any]) -> dict[str, Any]:
    """The exceptions, waits and latest events of some records, for `sweeps/record.html`."""
    about = in_passes = Q(pk__in=[])
    for rows in records:
        type_ = record_type(rows.model)
        theirs = among("record_id", rows.values_list(type_.key_sql, flat=True))
        passes = [each.full_name for each in all_passes() if each.due.model is rows.model]
        about |= theirs & Q(record_type=type_.label)
        in_passes |= theirs & Q(pass_name__in=passes)
    events = list(
        console.access.visible(Event.objects.filter(about)).order_by("-pk")[: LATEST_EVENTS + 1]
    )
    exceptions: Iterable[SweepException] = console.exceptions().filter(about).with_backoff()
    waits = console.access.visible(Backoff.objects.filter(in_passes, failures=0))
    return {
        "waits": [each for each in waits if _still_waits(each, console)],
        "events": events[:LATEST_EVENTS],
        "has_older_events": len(events) > LATEST_EVENTS,
        "open_exceptions": [each for each in exceptions if each.is_open],
        "closed_exceptions": [each for each in exceptions if not each.is_open],
    }


def _still_waits(wait: Backoff, console: Console) -> bool:
    """The row itself lasts until its pass next runs."""
    calling = unfinished(wait.pass_name, wait.record_id)
    return actions.still_due(wait, console.context()) or calling.exists()


@click
def act(console: Console, label: str) -> str:
    if (type_ := find_record_type(label)) is None or not type_.actions:
        raise Http404
    key = console.request.POST.get("record", "")
    try:
        this = console.access.visible(type_.records([key]))
        record, home = this.get(), this.values_list(type_.workspace_sql, flat=True).get()
    except (ValidationError, type_.model.DoesNotExist):  # type: ignore[attr-defined]
        raise Http404 from None
    if not console.access.can_operate(home):
        raise PermissionDenied("Viewers cannot change records. Ask for the operator role.")
    chosen = console.submitted(ActionForm).cleaned_data
    if (action := type_.actions.get(chosen["action"])) is None:
        raise Problem(f"There is no action {chosen['action']!r} for this record.")
    posted, prefix = console.request.POST, _prefix(label, key, chosen["action"])
    context = console.context(chosen["note"])
    try:
        record_actions.require_applicable(this, chosen["action"])
        form = action.form and valid(action.form(record, data=posted, prefix=prefix))
        given = form.cleaned_data if form else {}
        return record_actions.perform(this, chosen["action"], context, **given)
    except Problem as problem:
        typed = {name: posted[name] for name in posted if name.startswith((prefix, "note"))}
        console.request.session[REJECTED] = {prefix: typed | {"error": str(problem)}}
        raise


def _prefix(type_label: str, key: str, label: str) -> str:
    return slugify(f"{type_label.partition('.')[2]} {key} {label}")
