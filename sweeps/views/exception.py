"""One exception's page, and its buttons."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from sweeps import actions, money, record_actions
from sweeps.declarations import find_pass
from sweeps.models import Event, SweepException
from sweeps.registry import find_record_type, record_type
from sweeps.text import counted
from sweeps.views.console import Console, click, page
from sweeps.views.forms import SNOOZES, NoteForm, ReleaseForm, SnoozeForm
from sweeps.views.records import buttons

FOLLOW_FOR = timedelta(minutes=2)  # How long the page refreshes after an action on its record.


@page
def detail(console: Console, pk: int) -> HttpResponse:
    visible = console.exceptions().with_backoff().select_related("workspace", "cause")
    exception = get_object_or_404(visible, pk=pk)
    type_ = find_record_type(exception.record_type)
    record = type_ and console.access.visible(type_.records([exception.record_id])).first()
    events = console.access.visible(Event.objects.order_by("-pk"))
    of_record = events.filter(record_type=exception.record_type, record_id=exception.record_id)
    of_exception = events.filter(record_type=record_type(SweepException).label, record_id=pk)
    just_acted = of_record.filter(kind="operator.acted", at__gte=console.now - FOLLOW_FOR)
    retry = exception.requests.order_by("-pk").first()
    return console.render(
        "sweeps/exception.html",
        exception=exception,
        pass_=find_pass(exception.pass_name),
        record=record,
        worth=type_.worth(record) if type_ and record else "",
        amount=_amount(exception.payload),
        attempts=exception.attempts.order_by("-pk")[:20],
        events=(of_record | of_exception)[:30],
        retry=retry,
        retrying=retry and retry.finished_at is None,
        following=exception.is_open and just_acted.exists(),
        can_operate=console.access.can_operate(exception.workspace_id),
        buttons=buttons(console, record, without=record_actions.retrying(exception))
        if record
        else [],
        **(_choices(exception, console) if exception.is_open else {}),
    )


def _amount(payload: dict[str, Any]) -> str:
    amount, currency = payload.get("amount"), payload.get("currency")
    known = isinstance(amount, int) and isinstance(currency, str)
    return money.display(amount, currency) if known else ""  # type: ignore[arg-type]


def _choices(exception: SweepException, console: Console) -> dict[str, Any]:
    context = console.context()
    choices: dict[str, Any] = {
        "retryable": actions.retried_by(exception) or record_actions.retrying(exception),
        "retry_obstacle": actions.retry_obstacle(exception),
        "resolve_obstacle": actions.resolve_obstacle(exception, context),
        "unknown_call": actions.unknown_call(exception),
        "snoozes": SNOOZES,
    }
    if (held := actions.held_by(exception, context)) is not None:
        names = held.values_list(record_type(held.model).ref_sql, flat=True)
        choices |= {"held": held.count(), "held_sample": names[:10]}
    return choices


@click
def retry(console: Console, pk: int) -> str:
    exception = _operated(console, pk)
    actions.retry(exception, console.context())
    return console.queued(f"a retry of {exception.subject}")


@click
def resolve(console: Console, pk: int) -> str:
    exception = _operated(console, pk)
    note = console.submitted(NoteForm).cleaned_data["note"]
    if actions.resolve(exception, console.context(note)):
        return "Resolved. The record is still due, so the next run will try it again."
    return "Resolved."


@click
def drop_call(console: Console, pk: int) -> str:
    exception = _operated(console, pk)
    actions.drop_call(exception, console.context(console.submitted(NoteForm).cleaned_data["note"]))
    return "Dropped. If the record is still due, the next run will make a new call."


@click
def snooze(console: Console, pk: int) -> str:
    exception = _operated(console, pk)
    hours = console.submitted(SnoozeForm).cleaned_data["hours"]
    actions.snooze(exception, timedelta(hours=hours), console.context())
    return f"Snoozed for {SNOOZES[str(hours)]}."


@click
def release(console: Console, pk: int) -> str:
    exception = _operated(console, pk)
    data = console.submitted(ReleaseForm).cleaned_data
    actions.release(exception, data["count"], console.context(data["note"]))
    return f"Released {counted(data['count'], 'record')}. {console.queued('a run')}"


def _operated(console: Console, pk: int) -> SweepException:
    exception = get_object_or_404(console.exceptions(), pk=pk)
    if not console.access.can_operate(exception.workspace_id):
        raise PermissionDenied("Viewers cannot act on exceptions. Ask for the operator role.")
    return exception
