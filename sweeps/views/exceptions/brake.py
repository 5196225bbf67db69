"""A brake's page and buttons. All act on one frozen set of records, identified by `through`."""

from typing import Any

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
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.kit.console import Console
from sweeps.views.kit.downloads import csv_download
from sweeps.views.kit.forms import ReleaseForm
from sweeps.views.kit.pages import click, page
from sweeps.views.kit.paging import PAGE

TRIAL_RELEASE = 100


def page_context(console: Console, exception: SweepException) -> dict[str, Any]:
    """What `sweeps/brake.html` needs beyond the context of any exception's page."""
    held = _frozen_set(console, exception)
    summary = brakes.summarize(held.records)
    paginator = Paginator(brakes.with_ref_and_time(held.records), PAGE)
    paginator.count = summary.count
    listed = paginator.get_page(console.request.GET.get("page"))
    kept = console.access.visible(Event.objects.filter(kind=brake_actions.KEPT)).filter(
        record_type=record_type(SweepException).label, record_id=exception.pk
    )
    return {
        "held": summary,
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
        held = _frozen_set(console, get_object_or_404(console.exceptions(), pk=pk))
    except Problem:
        raise Http404 from None
    rows = (
        (each.sweeps_ref, each.sweeps_time and each.sweeps_time.isoformat(), values.worth(each))
        for each in pages(brakes.with_ref_and_time(held.records))
    )
    return csv_download(f"held-{pk}.csv", ("ref", "due_at", "value"), rows)


@click
def keep_stopped(console: Console, pk: int) -> str:
    exception = console.operated_exception(pk)
    brake_actions.keep_stopped(exception, console.context_with_note())
    return (
        "The pass stays stopped, and others can see why. The brake lifts once the count is normal."
    )


@click
def release(console: Console, pk: int) -> str:
    exception, is_all = console.operated_exception(pk), "shown" in console.request.POST
    with console.keeping_input("release_all" if is_all else "release"):
        data = console.submitted(ReleaseForm)
        count = brake_actions.release(
            exception,
            data["count"],
            console.context(data["note"]),
            through=data["through"],
            is_all=is_all,
            seen=data["decisions"],
        )
    asked = console.queued("a run")
    return type(asked)(f"Released {counted(count, 'record')}. {asked}")  # Keeps `Caution`.


def _frozen_set(console: Console, exception: SweepException) -> brake_actions.FrozenSet:
    through = ExceptionFilter(console, console.request.GET).chosen.get("through")
    return brake_actions.freeze(exception, console.context(), through)
