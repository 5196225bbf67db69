"""One item's page, and the buttons that it shares with the inbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db.models import Case, OuterRef, QuerySet, Subquery, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.text import Truncator

from attention import actions
from attention.facts import causes, people
from attention.facts.outlook import Outlook, Outlooks
from attention.models import Item
from sweeps.toolkit.actions import owners
from sweeps.toolkit.db import scope
from sweeps.toolkit.pages import (
    SNOOZES,
    Console,
    OwnerForm,
    SnoozeForm,
    click,
    page,
    record_pages,
    require_live,
)

MOST_GENERATIONS = 10


@dataclass(frozen=True)
class Row:
    """An item as one person sees it."""

    outlook: Outlook
    console: Console

    @property
    def item(self) -> Item:
        return self.outlook.item

    @property
    def may_act(self) -> bool:
        return self.console.access.can_operate(self.item.workspace_id) and self._is_changeable

    @property
    def may_snooze(self) -> bool:
        return self.may_act or (self._is_changeable and vars(self.item)["is_mine"])

    @property
    def snoozed_until(self) -> datetime | None:
        return self.outlook.snoozes.get(self.console.access.name)

    @property
    def may_resolve(self) -> bool:
        has_exceptions = self.item.key.startswith(causes.KEY_PREFIX) and not self.item.cleared_at
        return self.may_act and not has_exceptions

    @property
    def _is_changeable(self) -> bool:
        return self.item.is_open and not self.item.workspace.observing


def with_row_data(items: QuerySet[Item], console: Console) -> QuerySet[Item]:
    """Prefetch and annotate everything that a `Row` and its template read."""
    mine = people.belongs_to(console.access.name)
    items = items.prefetch_related("kind", "workspace", "audience")
    cause = causes.for_key(OuterRef("key"), OuterRef("workspace")).values("open_count")
    return items.annotate(
        is_mine=mine, exceptions=Case(When(causes.FROM_A_CAUSE, then=Subquery(cause[:1])))
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    item = console.get_or_404(with_row_data(Item.objects.all(), console), pk)
    outlook = Outlooks([item], console.now).of(item)
    failing = people.mail_failures().filter(workspace=item.workspace_id)
    same_key = Item.objects.filter(workspace=item.workspace_id, key=item.key).exclude(pk=pk)
    return console.render(
        "attention/item.html",
        item=item,
        row=Row(outlook, console),
        cause=causes.for_key(item.key, item.workspace_id).first(),
        failing=failing.filter(record_ref__in=[each.person for each in outlook.unreachable]),
        owners=owners.offered(item.workspace_id, console.access.name),
        generations=same_key.order_by("superseded", "-raised_at")[:MOST_GENERATIONS],
        **record_pages.page_context(console, item),
    )


@click
def acknowledge(console: Console, pk: int) -> str:
    with _changing(console, pk) as (queryset, title):
        actions.items.acknowledge(queryset, console.context())
        item = queryset.get()
    if item.workspace_id not in console.access.roles:
        who = "You are not a member, so others are reminded"
    elif item.owner in ("", console.access.name):
        who = "Only you are reminded"
    else:
        who = f"Only you and {item.owner} are reminded"
    return f"Acknowledged {title}. It does not escalate for now. {who}."


@click
def assign(console: Console, pk: int) -> str:
    with _changing(console, pk) as (queryset, title):
        owner, shown = console.submitted(OwnerForm)["owner"], console.request.POST.get("shown")
        actions.owning.assign(queryset, owner, console.context(), shown=shown)
    return f"Assigned {title} to {owner or 'nobody'}."


@click
def hand_back(console: Console, pk: int) -> str:
    with _changing(console, pk) as (queryset, title):
        actions.items.hand_back(actions.items.lock_open_item(queryset)[0], console.context())
    return f"Handed {title} back to its audience."


@click
def resolve(console: Console, pk: int) -> str:
    with _changing(console, pk) as (queryset, title):
        actions.items.resolve(queryset, console.context_with_note(required=False))
    return f"Resolved {title}."


@click
def snooze(console: Console, pk: int) -> str:
    with _changing(console, pk, personally=True) as (queryset, title):
        hours = console.submitted(SnoozeForm)["hours"]
        actions.personal.snooze(queryset, console.now + timedelta(hours=hours), console.context())
    return f"Snoozed {title} for {SNOOZES[str(hours)]}, for you alone."


@click
def wake(console: Console, pk: int) -> str:
    with _changing(console, pk, personally=True) as (queryset, title):
        actions.personal.wake(queryset, console.context())
    return f"Ended your snooze of {title}."


@contextmanager
def _changing(
    console: Console, pk: int, *, personally: bool = False
) -> Iterator[tuple[QuerySet[Item], str]]:
    """Authorize a change and open its transaction. Viewers may only snooze their own items."""
    queryset = console.access.visible(Item.objects.filter(pk=pk))
    item = get_object_or_404(queryset)
    is_own = personally and queryset.filter(people.belongs_to(console.access.name)).exists()
    if not (is_own or console.access.can_operate(item.workspace_id)):
        raise PermissionDenied("Viewers cannot act on items. Ask for the operator role.")
    require_live(item.workspace_id)
    with scope.within(item.workspace_id):
        actions.owning.lock_cause(item)
        yield Item.objects.filter(pk=pk), f"“{Truncator(item.title).chars(60)}”"
