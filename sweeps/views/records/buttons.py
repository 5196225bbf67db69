"""The actions that a model has registered, as buttons."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from django.db.models import Model
from django.forms import BaseForm
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.text import slugify

from sweeps.actions import record_actions
from sweeps.db.sql import Statement, among, compiled, select
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import find_record_type, record_type
from sweeps.problems import Problem
from sweeps.views.kit.console import Console, cleaned, require_operator
from sweeps.views.kit.forms import ActionForm
from sweeps.views.kit.pages import click


@dataclass(frozen=True)
class Button:
    label: str
    summary: str
    url: str
    key: str
    prefix: str  # Makes field names unique among the page's many forms.
    form: BaseForm | None
    note: str = ""
    error: str = ""


def buttons(
    console: Console, record: Model, *, without: Container[str | None] = ()
) -> list[Button]:
    """The actions that apply to the record, if this person may take them."""
    [(_, found)] = with_buttons(console, [record])
    return [each for each in found if each.label not in without]


def with_buttons(console: Console, records: Iterable[Model]) -> list[tuple[Any, list[Button]]]:
    """Pair each record with its buttons, in one query. The records must share a model."""
    if not (records := list(records)):
        return []
    type_ = record_type(type(records[0]))
    found = {}
    for pk, key, workspace_id, *truths in _applicable(type_, pks=[each.pk for each in records]):
        if console.access.can_operate(workspace_id):
            found[pk] = key, list(compress(type_.actions, truths))
    return [(each, _buttons(console, each, *found.get(each.pk, ("", [])))) for each in records]


@compiled
def _applicable(type_: RecordType, *, pks: list[Any]) -> Statement[list[Any]]:
    applies = (type_.holds_for(action.when) for action in type_.actions.values())
    rows = type_.model._default_manager.filter(among("pk", pks))
    return select(rows.values_list("pk", type_.key_sql, type_.workspace_sql, *applies))


def _buttons(console: Console, record: Model, key: str, labels: Sequence[str]) -> list[Button]:
    type_, found = record_type(type(record)), []
    for label in labels:
        action, prefix = type_.actions[label], _prefix(type_.label, key, label)
        typed = console.rejected.get(prefix, {})
        form = action.form(record, data=None, prefix=prefix) if action.form else None
        if form and typed:
            form.initial = {each.name: typed.get(each.html_name) for each in form.visible_fields()}
        note, error = typed.get("note", ""), typed.get("error", "")
        url = reverse("sweeps:act", args=[type_.label])
        found.append(Button(label, action.summary, url, key, prefix, form, note, error))
    return found


@click
def act(console: Console, label: str) -> str:
    if (type_ := find_record_type(label)) is None or not type_.actions:
        raise Http404
    key = console.request.POST.get("record", "")
    this = console.visible_record(label, key)
    record = get_object_or_404(this)
    workspace_id = get_object_or_404(this.values_list(type_.workspace_sql, flat=True))
    require_operator(console.access.can_operate(workspace_id), "change records")
    chosen = console.submitted(ActionForm)
    if (action := type_.actions.get(chosen["action"])) is None:
        raise Problem(f"There is no action {chosen['action']!r} for this record.")
    posted, prefix = console.request.POST, _prefix(label, key, chosen["action"])
    context = console.context(chosen["note"])
    with console.keeping_input(prefix):
        record_actions.require_applicable(this, chosen["action"])
        form = action.form and action.form(record, data=posted, prefix=prefix)
        if form and form.non_field_errors():  # For example, the record has changed.
            raise Problem(" ".join(map(str, form.non_field_errors())))
        given = cleaned(form) if form else {}
        return record_actions.perform(this, chosen["action"], context, **given)


def _prefix(type_label: str, key: str, label: str) -> str:
    return slugify(f"{type_label.partition('.')[2]} {key} {label}")
