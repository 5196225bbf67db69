"""The pages of a bulk action: draft it, confirm it, follow its progress, and read its receipt."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils.text import slugify

from sweeps.actions import record_actions
from sweeps.actions.bulk import freezing
from sweeps.journal import owners
from sweeps.models import BulkAction, BulkItem, SweepException
from sweeps.problems import Problem
from sweeps.status import cause_summaries
from sweeps.text import money
from sweeps.text.wording import counted
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.kit.console import Console, require_operator
from sweeps.views.kit.forms import NoteForm, OwnerForm, SnoozeForm
from sweeps.views.kit.pages import click, page
from sweeps.views.kit.paging import PAGE, newest_first

Verb, Outcome = BulkAction.Verb, BulkItem.Outcome

_OUTCOME_LABELS = {
    Verb.RETRY: ("Recovered", "Already settled", "Still failing"),
    Verb.APPROVE: ("Approved", "Already closed", "Not approved"),
    Verb.RESOLVE: ("Resolved", "Already closed", "Not resolved"),
    Verb.SNOOZE: ("Snoozed", "Already closed", "Not snoozed"),
    Verb.ASSIGN: ("Assigned", "Already closed", "Not assigned"),
}


class FreezeForm(forms.Form):
    verb = forms.ChoiceField(choices={"trial": "Trial", **dict(Verb.choices)})
    query = forms.CharField(required=False, max_length=4000)


@click
def freeze(console: Console) -> HttpResponse:
    """Draft a bulk action. A trial is small and starts at once; any other waits to be confirmed."""
    require_operator(console.access.operates_installation or bool(console.access.operated_ids))
    data = console.submitted(FreezeForm)
    is_trial, query = data["verb"] == "trial", QueryDict(data["query"])
    filter_ = ExceptionFilter(console.narrowed_to(query.get("workspace", "")), query)
    picked = console.request.POST.getlist("picked") or query.getlist("picked")
    keys = [int(pk[:18]) for pk in picked[:PAGE] if pk.isdecimal()]
    with transaction.atomic():
        action = BulkAction.objects.create(
            verb=Verb.RETRY if is_trial else data["verb"],
            query=filter_.as_query(without=None) + "".join(f"&picked={pk}" for pk in keys),
            is_trial=is_trial,
            actor=console.access.name,
            created_at=console.now,
        )
        _add_items(action, filter_, keys)
        freezing.save_draft(action)
        if is_trial:
            freezing.start(action, console.context())
    return redirect(action)


@page
def action_list(console: Console) -> HttpResponse:
    listed = newest_first(_partly_visible(console, BulkAction.objects.all()), console.before)
    rows = [each for each in listed.rows if _may_see(console, each)]
    return console.render("sweeps/bulk_list.html", actions=rows, older=listed.older)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    action = _find(console, pk)
    counts = dict(action.items.values_list("outcome").annotate(Count("pk")))
    to_come = sum(counts.get(each, 0) for each in (Outcome.QUEUED, Outcome.RUNNING))
    done, settled, failing = _OUTCOME_LABELS[Verb(action.verb)]
    lines = {Outcome.DONE: done, Outcome.SETTLED: settled, Outcome.FAILING: failing}
    lines |= {Outcome.WAITING: "Still waiting", Outcome.CANCELLED: "Cancelled"}
    items = action.items.select_related("workspace", "exception")
    show = console.filters["show"] if console.filters.get("show") in lines else ""
    if show:
        items = items.filter(outcome=show)
    listed = newest_first(items, console.before)
    return console.render(
        "sweeps/bulk.html",
        action=action,
        is_draft=Outcome.DRAFT in counts,
        to_come=to_come,
        finished=action.total - to_come,
        has_begun=counts.get(Outcome.QUEUED) != action.total,
        receipt=[(key, label, counts.get(key, 0)) for key, label in lines.items()],
        show=show,
        items=[(item, lines.get(item.outcome, "")) for item in listed.rows],
        older=listed.older,
        may_act=all(map(console.access.can_operate, action.workspace_ids)),
        group=slugify(QueryDict(action.query).get("group", "")),
        back=ExceptionFilter(console, QueryDict(action.query)).as_query(through=None),
        owners=_owners(console, action) if Outcome.DRAFT in counts else [],
        **(_amounts(action) if Outcome.DRAFT in counts else {}),
    )


@click
def start(console: Console, pk: int) -> str:
    action, reason = _find_operable(console, pk), ""
    if action.verb in (Verb.APPROVE, Verb.RESOLVE):
        reason = console.submitted(NoteForm)["note"]
    elif action.verb == Verb.SNOOZE:
        hours = console.submitted(SnoozeForm)["hours"]
        action.until = console.now + timedelta(hours=hours)
    elif action.verb == Verb.ASSIGN:
        action.owner = console.submitted(OwnerForm)["owner"]
        for workspace_id in action.workspace_ids:
            owners.require_eligible(action.owner, workspace_id, console.context())
    with transaction.atomic():
        freezing.start(action, console.context(reason))
    return console.queued(f"a bulk {action.verb} of {counted(action.total, 'record')}")


@click
def cancel(console: Console, pk: int) -> str:
    action = _find_operable(console, pk)
    with transaction.atomic():
        if not (count := freezing.cancel(action, console.context())):
            raise Problem("Nothing was left to cancel.")
    return f"Cancelled, with {count:,} left untouched."


def latest(console: Console, actions: QuerySet[BulkAction], most: int) -> list[BulkAction]:
    found = _partly_visible(console, actions).order_by("-pk")[:most]
    return [each for each in found if _may_see(console, each)]


def _owners(console: Console, action: BulkAction) -> list[str]:
    """For the confirmation page: the people who can own in each of the action's workspaces."""
    if action.verb != Verb.ASSIGN:
        return []
    first, *others = (owners.offered(each, console.access.name) for each in action.workspace_ids)
    return sorted(set(first).intersection(*others))


def _amounts(action: BulkAction) -> dict[str, Any]:
    """For the confirmation page: the total to approve, or the debts that Resolve leaves open."""
    exceptions = SweepException.objects.open().filter(pk__in=action.items.values("exception"))
    if action.verb == Verb.RESOLVE:
        exceptions = exceptions.filter(record_actions.having("writes_off"))
    elif action.verb != Verb.APPROVE:
        return {}
    # Two exceptions about one record can stand for the same money, so only the larger counts.
    valued = exceptions.exclude(stake=None).order_by()
    sums: Counter[str] = Counter()
    for each in valued.values("record_type", "record_id", "currency").annotate(amount=Max("stake")):
        sums[each["currency"]] += each["amount"]
    debts = exceptions.count() if action.verb == Verb.RESOLVE else 0
    return {"amounts": money.display_each(sums), "debts": debts}


def _add_items(action: BulkAction, filter_: ExceptionFilter, picked: list[int]) -> None:
    console, chosen = filter_.console, filter_.chosen
    trial = _find(console, chosen["without"]) if "without" in chosen else None
    if "service" in chosen and action.verb == Verb.RETRY:
        waiting = cause_summaries.waiting_for(chosen["service"], console.focus, console.now)
        operable = [(pass_, console.access.operable(due)) for pass_, due in waiting]
        return freezing.add_records(action, operable, trial)
    shown = filter_.exceptions.open()
    if picked:
        shown = shown.filter(pk__in=picked)
    possible = console.access.operable(shown)
    if action.verb == Verb.RETRY:
        possible = possible.filter(freezing.retryable())
    elif action.verb == Verb.APPROVE:
        possible = possible.filter(record_actions.having("approves"))
    action.left_out = shown[: freezing.MOST_ITEMS].count() - possible[: freezing.MOST_ITEMS].count()
    return freezing.add_exceptions(action, possible, trial)


def _partly_visible(console: Console, actions: QuerySet[BulkAction]) -> QuerySet[BulkAction]:
    items = BulkItem.objects.filter(action=OuterRef("pk"))
    started = actions.exclude(started_at=None).filter(Exists(console.access.visible(items)))
    return started.annotate(is_under_way=Exists(items.filter(BulkItem.UNDER_WAY)))


def _may_see(console: Console, action: BulkAction) -> bool:
    """An action's totals span its workspaces, so the reader must be able to see them all."""
    return all(map(console.access.can_see, action.workspace_ids))


def _find(console: Console, pk: int) -> BulkAction:
    """An action has no workspace column, so row-level security applies through its items."""
    has_items = Exists(BulkItem.objects.filter(action=OuterRef("pk")))
    actions = BulkAction.objects.filter(Q(actor=console.access.name) | has_items)
    if not _may_see(console, action := get_object_or_404(actions, pk=pk)):
        raise Http404
    return action


def _find_operable(console: Console, pk: int) -> BulkAction:
    action = _find(console, pk)
    require_operator(all(map(console.access.can_operate, action.workspace_ids)))
    return action
