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
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.matches import with_matches
from sweeps.views.kit.pages import page

PER_TYPE = 10


@dataclass(frozen=True)
class Group:
    title: str
    records: list[Any]  # Each with `sweeps_match`, `sweeps_url` and what `RecordType.named` adds.
    more: str  # The type's own list, if there are more than are shown.


@page
def search(console: Console) -> HttpResponse:
    """It covers all of a person's workspaces, since a pasted reference does not say whose it is.

    With `go`, it opens the one record that matches exactly. A part of a reference is only ever
    listed, as it may be somebody else's record.
    """
    typed = text = FilterForm(console.request.GET).chosen().get("q", "")
    types = [each for each in registered.values() if each.page or links.has_plain_page(each)]
    if "go" in console.request.GET and text and (address := _named(types, text, console)):
        return redirect(address)
    groups = [_find(type_, text, console) for type_ in types if text]
    if not any(group.records for group in groups) and (reference := _reference_in(text)) != text:
        text, groups = reference, [_find(type_, reference, console) for type_ in types]
    found = [record for group in groups for record in group.records]
    exact = [each for each in found if each.sweeps_match.is_whole]
    meant = [each for each in exact if each.sweeps_match.is_ref] or exact
    if "go" in console.request.GET and len(meant) == 1 and _names_only(typed, text, types):
        return redirect(meant[0].sweeps_url)
    workspaces = Workspace.objects.in_bulk({each.sweeps_workspace_id for each in found} - {None})
    return console.render(
        "sweeps/search.html",
        typed=typed,
        text=text,
        has_exact=bool(exact),
        searched=[type_.plural for type_ in types],
        groups=[
            (
                group,
                [(record, workspaces.get(record.sweeps_workspace_id)) for record in group.records],
            )
            for group in groups
            if group.records
        ],
    )


def _named(types: list[RecordType], text: str, console: Console) -> str | None:
    """The address of the one record with just this reference. No other search can use an index."""
    found = []
    for type_ in types:
        if isinstance(type_.ref, str):
            records = console.access.visible(type_.model._default_manager.order_by())
            records = records.alias(sweeps_name=Cast(type_.ref, TextField()))
            found += [(type_, each) for each in type_.named(records.filter(sweeps_name=text))[:2]]
    return _address(*found[0]) if len(found) == 1 else None


def _address(type_: RecordType, record: Any) -> str:
    own = type_.page and record.get_absolute_url()
    return own or links.to_record(type_.label, record.sweeps_key)


def _reference_in(pasted: str) -> str:
    """Its first word that has a digit, without the quotes or punctuation around it."""
    words = re.findall(r"\w\S*\w", pasted)
    return next((word for word in words if re.search(r"\d", word)), pasted)


def _names_only(typed: str, reference: str, types: list[RecordType]) -> bool:
    """Whether it is just the reference, as pages show it: "Order o1", "#o1" or "o1 / MUG"."""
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
        record.sweeps_url = _address(type_, record)
    everything = {"q": text, "show": "all", "workspace": ""}
    more = len(found) > PER_TYPE and type_.page and reverse(type_.page, query=everything)
    return Group(type_.plural, found[:PER_TYPE], more or "")
