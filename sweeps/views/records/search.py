"""Search across every type of record that has a page."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, TextField, When
from django.db.models.functions import Cast
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from sweeps.db.sql import equal_to
from sweeps.declare.record_types import RecordType
from sweeps.declare.registry import registered
from sweeps.declare.search import matching
from sweeps.models import Workspace
from sweeps.status import links
from sweeps.views.kit.console import Console
from sweeps.views.kit.matches import with_matches
from sweeps.views.kit.pages import page

PER_TYPE = 10


@dataclass(frozen=True)
class Group:
    title: str
    records: list[Any]  # From `RecordType.named`, plus `sweeps_match` and `sweeps_url`.
    more: str  # The URL of the type's own list, if more records match than are shown.


@page
def search(console: Console) -> HttpResponse:
    """Search all of a person's workspaces, since a pasted reference does not name its workspace.

    With `go`, open the one record that matches exactly. A partial match is only listed, as it may
    be another customer's record.
    """
    typed = text = console.filters.get("q", "")
    types = [each for each in registered.values() if each.page or links.has_plain_page(each)]
    if "go" in console.request.GET and text and (url := _url_of_exact_ref(types, text, console)):
        return redirect(url)
    groups = [_find(type_, text, console) for type_ in types if text]
    if not any(group.records for group in groups) and (reference := _reference_in(text)) != text:
        text, groups = reference, [_find(type_, reference, console) for type_ in types]
    found = [record for group in groups for record in group.records]
    exact = [each for each in found if each.sweeps_match.is_exact]
    best = [each for each in exact if each.sweeps_match.is_ref] or exact
    if "go" in console.request.GET and len(best) == 1 and _is_only_reference(typed, text, types):
        return redirect(best[0].sweeps_url)
    workspaces = Workspace.objects.in_bulk({each.sweeps_workspace_id for each in found} - {None})
    for record in found:
        record.sweeps_workspace = workspaces.get(record.sweeps_workspace_id)
    return console.render(
        "sweeps/search.html",
        typed=typed,
        text=text,
        has_exact=bool(exact),
        searched=[type_.plural for type_ in types],
        groups=[group for group in groups if group.records],
    )


def _url_of_exact_ref(types: list[RecordType], text: str, console: Console) -> str | None:
    """The URL of the only record with exactly this reference. Only this search can use an index."""
    found = []
    for type_ in types:
        if isinstance(type_.ref, str):
            records = console.access.visible(type_.model._default_manager.order_by())
            records = records.alias(sweeps_name=Cast(type_.ref, TextField()))
            found += [(type_, each) for each in type_.named(records.filter(sweeps_name=text))[:2]]
    return _url(*found[0]) if len(found) == 1 else None


def _url(type_: RecordType, record: Any) -> str:
    own = type_.page and record.get_absolute_url()
    return own or links.to_record(type_.label, record.sweeps_key)


def _reference_in(pasted: str) -> str:
    """The first word that contains a digit, without the quotes or punctuation around it."""
    words = re.findall(r"\w\S*\w", pasted)
    return next((word for word in words if re.search(r"\d", word)), pasted)


def _is_only_reference(typed: str, reference: str, types: list[RecordType]) -> bool:
    """Whether `typed` is only the reference, as pages show it: "Order o1", "#o1", "o1 / MUG"."""
    nouns = "|".join(re.escape(type_.noun) for type_ in types)
    pattern = rf"\W*(?:(?:{nouns})\W+)?{re.escape(reference)}\W*(?: / .*)?"
    return re.fullmatch(pattern, typed, re.IGNORECASE) is not None


def _find(type_: RecordType, text: str, console: Console) -> Group:
    """Exact matches first, and then the newest."""
    records = type_.named(console.access.visible(type_.model._default_manager.order_by("-pk")))
    found = list(matching(records, text)[: PER_TYPE + 1])
    if len(found) > PER_TYPE:  # An exact match may be older than all of these.
        refs_first = Case(When(equal_to(type_.ref_sql, text), then=0), default=1)
        exact = matching(records, text, whole=True).order_by(refs_first, "-pk")
        found = list(dict.fromkeys([*exact[:PER_TYPE], *found]))
    found = with_matches(found, text)
    found.sort(key=lambda record: record.sweeps_match.rank)
    for record in found:
        record.sweeps_url = _url(type_, record)
    everything = {"q": text, "show": "all", "workspace": ""}
    more = len(found) > PER_TYPE and type_.page and reverse(type_.page, query=everything)
    return Group(type_.plural, found[:PER_TYPE], more or "")
