from dataclasses import dataclass
from typing import Any

from django.db.models import Case, When
from django.http import HttpResponse
from django.urls import reverse

from sweeps.models import Workspace
from sweeps.registry import RecordType, registered
from sweeps.views.console import Console, page
from sweeps.views.forms import FilterForm

PER_TYPE = 10


@dataclass(frozen=True)
class Group:
    title: str
    records: list[Any]
    more: str  # The type's own list, if there are more than are shown.


@page
def search(console: Console) -> HttpResponse:
    text = FilterForm(console.request.GET).chosen().get("q", "")
    listed = [type_ for type_ in registered.values() if type_.page]
    groups = [_find(type_, text, console) for type_ in listed if text]
    homes = {record.sweeps_home for group in groups for record in group.records}
    workspaces = Workspace.objects.in_bulk(homes - {None})
    return console.render(
        "sweeps/search.html",
        text=text,
        searched=[type_.plural for type_ in listed],
        groups=[
            (group, [(record, workspaces.get(record.sweeps_home)) for record in group.records])
            for group in groups
            if group.records
        ],
    )


def _find(type_: RecordType, text: str, console: Console) -> Group:
    """An exact reference first, and then the newest."""
    records = type_.matching(console.access.visible(type_.model._default_manager.all()), text)
    records = records.annotate(sweeps_ref=type_.ref_sql, sweeps_home=type_.workspace_sql)
    exact_first = Case(When(sweeps_ref__iexact=text, then=0), default=1)
    found = list(records.order_by(exact_first, "-pk")[: PER_TYPE + 1])
    more = len(found) > PER_TYPE and reverse(type_.page, query={"q": text, "show": "all"})
    return Group(type_.plural, found[:PER_TYPE], more or "")
