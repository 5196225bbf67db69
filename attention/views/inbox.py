"""The inbox: open items by rank and closed items newest first, paged by keyset."""

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse

from attention.facts import people, silence
from attention.facts.outlook import Outlooks
from attention.models import Item
from attention.views.item import Row, with_row_data
from sweeps.toolkit.pages import MOST_COUNTED, Console, FilterForm, id_field, list_page, matching

PAGE = 50
MOST_SILENT = 3


class InboxFilter(FilterForm):
    kind = forms.CharField(required=False)
    after = id_field()  # type: ignore[assignment]


@list_page
def inbox(console: Console) -> HttpResponse:
    chosen = InboxFilter(console.request.GET).chosen()
    tabs = _tabs(console)
    default = "mine" if console.access.roles else "all"
    show = chosen["show"] if chosen.get("show") in tabs else default
    items = console.focus.visible(Item.objects.all())
    if text := chosen.get("q"):
        items = matching(items, text)
    if "kind" in chosen:
        items = items.filter(kind__name=chosen["kind"])

    listed = items.filter(tabs[show])
    if show == "closed":
        listed = listed.order_by("-pk")
        listed = listed.filter(pk__lt=chosen["after"]) if "after" in chosen else listed
    else:
        listed = listed.order_by(*Item.BY_RANK)
        if "after" in chosen and (last := items.filter(pk=chosen["after"]).first()):
            listed = listed.filter(_ranked_after(last))
    found = list(with_row_data(listed, console)[: PAGE + 1])
    workspaces = console.access.workspaces()
    if console.workspace:
        workspaces = workspaces.filter(pk=console.workspace.pk)
    outlooks = Outlooks(found, console.now)
    return console.render(
        "attention/inbox.html",
        chosen=chosen,
        show=show,
        tabs=[(name, _count(items, name, condition)) for name, condition in tabs.items()],
        rows=[Row(outlooks.of(item), console) for item in found[:PAGE]],
        silent=[
            (each, console.access.is_superuser or each.pk in console.access.administered_ids)
            for each in silence.silent(workspaces)[:MOST_SILENT]
        ],
        more=found[PAGE - 1].pk if len(found) > PAGE else None,
    )


def _tabs(console: Console) -> dict[str, Q]:
    me = console.access.name
    return {
        "mine": people.waiting_for(me, console.now),
        "assigned": Item.OPEN & Q(owner=me),
        "all": Item.OPEN,
        "snoozed": Item.OPEN & people.snoozed_by(me, console.now),
        "unaddressed": Item.OPEN & people.UNADDRESSED,
        "closed": ~Item.OPEN,
    }


def _count(items: QuerySet[Item], tab: str, condition: Q) -> int:
    return 0 if tab == "closed" else items.filter(condition)[:MOST_COUNTED].count()


def _ranked_after(last: Item) -> Q:
    """Matches the items that follow `last` in `Item.BY_RANK` order."""
    later = Q(due_at=last.due_at, pk__gt=last.pk)
    if last.due_at:
        later |= Q(due_at__gt=last.due_at) | Q(due_at=None)
    return Q(rank__lt=last.rank) | (Q(rank=last.rank) & later)
