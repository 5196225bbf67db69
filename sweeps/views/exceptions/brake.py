"""A brake's page and its buttons. All of them are about one frozen set, which `through` names."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import Http404
from django.shortcuts import get_object_or_404

from sweeps.actions import brake_actions
from sweeps.declare import values
from sweeps.declare.registry import record_type
from sweeps.formats.base import pages
from sweeps.models import Event, SweepException
from sweeps.problems import Problem
from sweeps.status import brakes
from sweeps.text.wording import counted
from sweeps.views.kit.console import Console
from sweeps.views.kit.downloads import csv_download
from sweeps.views.kit.forms import NoteForm, ReleaseForm, id_field
from sweeps.views.kit.pages import click, page
from sweeps.views.kit.paging import PAGE

TRIAL_RELEASE = 100


class SetForm(forms.Form):
    through = id_field()


def facts(console: Console, exception: SweepException) -> dict[str, Any]:
    """For the exception's page."""
    held = _frozen(console, exception)
    survey = brakes.survey(held.records)
    paginator = Paginator(brakes.described(held.records), PAGE)
    paginator.count = survey.count
    listed = paginator.get_page(console.request.GET.get("page"))
    kept = console.access.visible(Event.objects.filter(kind=brake_actions.KEPT)).filter(
        record_type=record_type(SweepException).label, record_id=exception.pk
    )
    return {
        "held": survey,
        "through": held.through,
        "later": held.later.count(),
        "listed": listed,
        "rows": [(record, values.worth(record)) for record in listed],
        "kept": kept.order_by("-pk").first(),
        "trial_runs": exception.payload.get("released")
        and brakes.trial_runs(exception, held.pass_),
        "trial_release": TRIAL_RELEASE,
    }


@page
def export(console: Console, pk: int) -> Any:
    try:
        held = _frozen(console, get_object_or_404(console.exceptions(), pk=pk))
    except Problem:
        raise Http404 from None
    rows = (
        (each.sweeps_ref, each.sweeps_time and each.sweeps_time.isoformat(), values.worth(each))
        for each in pages(brakes.described(held.records))
    )
    return csv_download(f"held-{pk}.csv", ("ref", "due_at", "value"), rows)


@click
def keep_stopped(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    note = console.submitted(NoteForm).cleaned_data["note"]
    brake_actions.keep_stopped(exception, console.context(note))
    return "It stays stopped, and others can see why. The brake lifts once the count is normal."


@click
def release(console: Console, pk: int) -> str:
    exception, is_all = console.operated_exception(pk), "shown" in console.request.POST
    with console.keeping_typed("release_all" if is_all else "release"):
        data = console.submitted(ReleaseForm).cleaned_data
        count = brake_actions.release(
            exception,
            data["count"],
            console.context(data["note"]),
            through=data["through"],
            is_all=is_all,
            seen=data["decisions"],
        )
    asked = console.queued("a run")
    return type(asked)(f"Released {counted(count, 'record')}. {asked}")


def _frozen(console: Console, exception: SweepException) -> brake_actions.Frozen:
    form = SetForm(console.request.GET)
    through = form.cleaned_data["through"] if form.is_valid() else None
    return brake_actions.frozen(exception, console.context(), through)
