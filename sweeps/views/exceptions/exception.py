"""One exception's page, and its buttons."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from sweeps.actions import exception_actions, record_actions
from sweeps.declare import values
from sweeps.declare.passes import find_pass
from sweeps.declare.registry import find_record_type, record_type
from sweeps.journal import owners
from sweeps.models import Event, SweepException
from sweeps.status import stranded
from sweeps.text import money
from sweeps.views.exceptions import brake
from sweeps.views.kit.console import Caution, Console
from sweeps.views.kit.forms import SNOOZES, OwnerForm, ResolveForm, SnoozeForm
from sweeps.views.kit.pages import click, page
from sweeps.views.kit.paging import newest_first
from sweeps.views.records.buttons import buttons

FAST_REFRESH_FOR = timedelta(minutes=2)  # How long the page refreshes quickly after an action.
ATTEMPTS = 20
MOST_EVENTS = 100


@page
def detail(console: Console, pk: int) -> HttpResponse:
    visible = console.exceptions().with_backoff().with_recurrence()
    exception = get_object_or_404(visible.select_related("workspace", "cause"), pk=pk)
    events = console.access.visible(Event.objects.order_by("-pk"))
    of_record = events.filter(record_type=exception.record_type, record_id=exception.record_id)
    label = record_type(SweepException).label
    of_exception = events.filter(record_type=label, record_id=pk)
    of_exception |= events.filter(exception_actions.assignments(exception))
    just_acted = of_record.filter(kind="operator.acted", at__gte=console.now - FAST_REFRESH_FOR)
    retry = exception.requests.order_by("-pk").first()
    pass_ = find_pass(exception.pass_name)
    is_brake = pass_ and exception.is_open and exception.kind == SweepException.BRAKE_HELD
    # A recurring exception also shows the notes of its previous occurrence.
    noted = [pk, vars(exception)["recurs_from"] or pk]
    notes = events.filter(kind=exception_actions.NOTED, record_type=label, record_id__in=noted)
    return console.render(
        "sweeps/brake.html" if is_brake else "sweeps/exception.html",
        exception=exception,
        pass_=pass_,
        attempts=newest_first(exception.attempts.all(), console.before, ATTEMPTS),
        notes=notes[:MOST_EVENTS],
        events=(of_record | of_exception.exclude(kind=exception_actions.NOTED))[:MOST_EVENTS],
        retry=retry,
        is_stranded=not exception.is_open and stranded.includes(exception, console.now),
        retrying=retry and retry.finished_at is None,
        following=exception.is_open and just_acted.exists(),
        can_operate=console.access.can_operate(exception.workspace_id),
        **_record_context(exception, console),
        **(brake.page_context(console, exception) if is_brake else {}),
        **(_action_context(exception, console) if exception.is_open else {}),
    )


def _record_context(exception: SweepException, console: Console) -> dict[str, Any]:
    type_ = find_record_type(exception.record_type)
    record = type_ and console.access.visible(type_.records([exception.record_id])).first()
    if not (type_ and record):
        return {"holding": None}
    retries = record_actions.label_for(exception, "retries")
    writes_off = record_actions.label_for(exception, "writes_off")
    return {
        "record": record,
        "worth": values.worth(record),
        "holding": list(type_.holding(record)) if type_.holding else None,
        # The Retry and Write off actions have their own places on the page.
        "buttons": buttons(console, record, without=(retries, writes_off)),
        "writes_off": writes_off,
    }


def _action_context(exception: SweepException, console: Console) -> dict[str, Any]:
    return {
        "retryable": exception_actions.retried_by(exception)
        or record_actions.label_for(exception, "retries"),
        "retry_obstacle": exception_actions.retry_obstacle(exception),
        "resolve_obstacle": exception_actions.resolve_obstacle(exception, console.context()),
        "unknown_call": exception_actions.unknown_call(exception),
        "decisions": exception_actions.decisions(exception),
        "owners": owners.offered(exception.workspace_id, console.access.name),
    }


@click
def retry(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    exception_actions.retry(exception, console.context())
    return console.queued(f"a retry of {exception.subject}")


@click
def resolve(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    data = console.submitted(ResolveForm)
    exception.stake = data["shown"] or exception.stake
    if exception_actions.resolve(exception, console.context(data["note"])):
        return Caution("Resolved, but the record is still due, so the next run will try it again.")
    if record_actions.label_for(exception, "writes_off"):
        return f"{money.display(exception.stake or 0, exception.currency)} is written off."
    return "Resolved."


@click
def drop_call(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    exception_actions.drop_call(exception, console.context_with_note())
    return "Dropped. If the record is still due, the next run will make a new call."


@click
def snooze(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    hours = console.submitted(SnoozeForm)["hours"]
    exception_actions.snooze(exception, console.now + timedelta(hours=hours), console.context())
    return f"Snoozed for {SNOOZES[str(hours)]}."


@click
def unsnooze(console: Console, pk: int) -> str:
    exception_actions.snooze(console.operated_exception(pk), None, console.context())
    return "The snooze is over."


@click
def assign(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    data = console.submitted(OwnerForm)
    owner = data["owner"]
    exception_actions.assign(exception, owner, console.context(), seen=data["decisions"])
    now = f"Its owner is {owner}." if owner else "It has no owner now."
    return f"{now} That goes for every exception with this cause."


@click
def note(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    exception_actions.add_note(exception, console.context_with_note())
    return "Noted."
