"""One item's page, and the buttons that it shares with the inbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied
from django.db.models import (
    BooleanField,
    Case,
    ExpressionWrapper,
    OuterRef,
    QuerySet,
    Subquery,
    When,
)
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.text import Truncator

from attention import actions
from attention.facts import causes, people
from attention.facts.outlook import Outlook, Outlooks
from attention.models import Item
from sweeps.toolkit.db import scope
from sweeps.toolkit.pages import (
    SNOOZES,
    Console,
    OptionalNoteForm,
    SnoozeForm,
    click,
    page,
    record_pages,
    require_live,
)

EARLIER = 10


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
    def stands_for_a_cause(self) -> bool:
        return self.item.key.startswith(causes.KEY_PREFIX)

    @property
    def _is_changeable(self) -> bool:
        return self.item.is_open and not self.item.workspace.observing


def readable(items: QuerySet[Item], console: Console) -> QuerySet[Item]:
    """With all that a `Row` reads."""
    mine = ExpressionWrapper(people.belongs_to(console.access.name), BooleanField())
    items = items.prefetch_related("kind", "workspace", "audience")
    cause = causes.behind(OuterRef("key"), OuterRef("workspace")).values("open_count")
    return items.annotate(
        is_mine=mine, exceptions=Case(When(causes.FROM_A_CAUSE, then=Subquery(cause[:1])))
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    this = console.access.visible(Item.objects.filter(pk=pk))
    item = get_object_or_404(readable(this, console))
    outlook, workspace_id = Outlooks([item], console.now).of(item), item.workspace_id
    failing = people.mail_failures().filter(workspace=workspace_id)
    same_key = Item.objects.filter(workspace=workspace_id, key=item.key).exclude(pk=pk)
    return console.render(
        "attention/item.html",
        item=item,
        row=Row(outlook, console),
        cause=causes.behind(item.key, workspace_id).first(),
        failing=failing.filter(record_ref__in=[turn.person for turn in outlook.unreached]),
        generations=same_key.order_by("superseded", "-raised_at")[:EARLIER],
        snoozes=SNOOZES,
        **record_pages.history(console, this),
    )


@click
def acknowledge(console: Console, pk: int) -> str:
    with _changing(console, pk) as (this, title):
        actions.items.acknowledge(this, console.context())
        is_member = this.get().workspace_id in console.access.roles
    who = (
        "Only you are reminded" if is_member else "You are no member, so others are still reminded"
    )
    return f"Acknowledged {title}. It does not escalate. {who}."


@click
def hand_back(console: Console, pk: int) -> str:
    with _changing(console, pk) as (this, title):
        actions.items.hand_back(actions.items.still_open(this)[0], console.context())
    return f"Handed {title} back to its audience."


@click
def resolve(console: Console, pk: int) -> str:
    with _changing(console, pk) as (this, title):
        note = console.submitted(OptionalNoteForm).cleaned_data["note"]
        actions.items.resolve(this, console.context(note))
    return f"Resolved {title}."


@click
def snooze(console: Console, pk: int) -> str:
    with _changing(console, pk, personally=True) as (this, title):
        hours = console.submitted(SnoozeForm).cleaned_data["hours"]
        actions.personal.snooze(this, console.now + timedelta(hours=hours), console.context())
    return f"Snoozed {title} for {SNOOZES[str(hours)]}, for you alone."


@click
def wake(console: Console, pk: int) -> str:
    with _changing(console, pk, personally=True) as (this, title):
        actions.personal.wake(this, console.context())
    return f"Ended your snooze of {title}."


@contextmanager
def _changing(
    console: Console, pk: int, *, personally: bool = False
) -> Iterator[tuple[QuerySet[Item], str]]:
    """A viewer may only quiet their own reminders."""
    this = console.access.visible(Item.objects.filter(pk=pk))
    item = get_object_or_404(this)
    is_theirs = personally and this.filter(people.belongs_to(console.access.name)).exists()
    if not (is_theirs or console.access.can_operate(item.workspace_id)):
        raise PermissionDenied("Viewers cannot act on items. Ask for the operator role.")
    require_live(item.workspace_id)
    with scope.within(item.workspace_id):
        yield Item.objects.filter(pk=pk), f"“{Truncator(item.title).chars(60)}”"
