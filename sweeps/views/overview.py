"""The overview page, and the choice of its headline."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.http import HttpResponse

from sweeps.models import BulkAction, Event, Workspace
from sweeps.monitoring import reach
from sweeps.status import cause_summaries, verdict
from sweeps.status.cause_summaries import CauseSummary
from sweeps.status.health import State
from sweeps.status.stranded import total_due
from sweeps.status.verdict import Verdict
from sweeps.text.wording import counted, few
from sweeps.views.exceptions import bulk
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import list_page


@list_page
def overview(console: Console) -> HttpResponse:
    summaries = cause_summaries.pressing(console.focus, console.now, most=6)
    swept = Event.objects.filter(run__isnull=False)
    observing = console.access.workspaces().filter(observing=True)
    if console.workspace:
        observing = observing.filter(pk=console.workspace.pk)
    verdicts = list(_stoppages(console, summaries)) or [_other_verdict(console, summaries)]
    actions = bulk.latest(console, BulkAction.objects.all(), 5)
    return console.render(
        "sweeps/overview.html",
        verdicts=[(each, _outage_query(console, each.service)) for each in verdicts],
        summaries=summaries,
        under_way=[each for each in actions if vars(each)["is_under_way"]],
        due=total_due(console.focus, console.now),
        changed=console.count(swept.filter(at__gte=console.now - timedelta(days=1))),
        events=console.focus.visible(swept).select_related("workspace").order_by("-pk")[:8],
        observing=observing[:10],
        unheard=_unheard(console),
    )


def _unheard(console: Console) -> dict[str, Any]:
    """Where open errors reach nobody, and a workspace in which this person can change that."""
    causes = reach.unheard(console.focus)
    ids = list(causes.order_by("workspace").values_list("workspace", flat=True).distinct()[:6])
    if not ids:
        return {}
    workspaces = Workspace.objects.filter(pk__in=ids[:5])
    places = ["the installation"] * (None in ids[:5]) + [str(each) for each in workspaces]
    return {
        "places": ", ".join(places) + " and elsewhere" * (len(ids) > 5),
        "administered": console.access.administered().filter(pk__in=ids).first(),
    }


def _outage_query(console: Console, service: str) -> str:
    """The filter for a trial retry, for an operator who may not open the outage's staff page."""
    if not (service and console.access.operated_ids) or console.access.sees_installation:
        return ""
    return ExceptionFilter(console, console.request.GET).as_query(service=service)


def _stoppages(console: Console, summaries: list[CauseSummary]) -> Iterator[Verdict]:
    """A verdict for each thing that keeps records from being repaired, the worst first."""
    if not console.is_served:
        yield Verdict("bad", "No runner is up, so nothing is being repaired.")
    elif console.overdue:
        yield Verdict("bad", f"Not running on schedule: {', '.join(console.overdue)}.")
    # A whole service's outage is in no workspace, but is shown to everyone whose records wait.
    known = {each.service: each.figures for each in summaries if each.service}
    for service in _services_down(console):
        waiting = known.get(service) or cause_summaries.affected_by(
            service, console.focus, console.now
        )
        if waiting.count:
            yield verdict.of_outage(service, waiting)
    if names := _sweeps_in(console, State.FAILING):
        yield Verdict("bad", f"A pass is failing in {names}.")
    yield from verdict.of_brakes(console.focus)


def _services_down(console: Console) -> list[str]:
    return sorted({service for each in console.health for service in each.outages})


def _other_verdict(console: Console, summaries: list[CauseSummary]) -> Verdict:
    """The most important thing to say when nothing is stopped."""
    if down := ", ".join(_services_down(console)):
        return Verdict("warn", f"Unavailable, though no record here waits for it: {down}.")
    if console.pressing:
        counts = cause_summaries.counts_by_cause(console.focus, console.now)
        return verdict.of_exceptions(counts, summaries)
    if console.stranded:
        return Verdict("warn", f"{counted(console.stranded, 'record')} stranded.")
    for type_, _, count in console.inboxes:
        if count:
            return Verdict("warn", f"{counted(count, type_.noun)} waiting for you.")
    if names := _sweeps_in(console, State.BEHIND):
        return Verdict("idle", f"Nothing needs a look, but some sweeps have a backlog: {names}.")
    if names := _sweeps_in(console, State.PAUSED):
        return Verdict("idle", f"Nothing needs a look, but some sweeps are paused: {names}.")
    passes = (each for sweep in console.health for each in sweep.passes)
    paused = [each.pass_.name.replace("_", " ") for each in passes if each.state == State.PAUSED]
    if paused:
        return Verdict("idle", f"Nothing needs a look, but some passes are paused: {few(paused)}.")
    return Verdict("good", "Sweeps are on time, and nothing needs a look.")


def _sweeps_in(console: Console, state: State) -> str:
    return ", ".join(each.sweep.name for each in console.health if each.state == state)
