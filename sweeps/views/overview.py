from collections.abc import Iterator
from datetime import timedelta

from django.http import HttpResponse

from sweeps.models import BulkAction, Event
from sweeps.status import cause_summaries, verdict
from sweeps.status.cause_summaries import CauseSummary
from sweeps.status.health import State
from sweeps.status.stranded import MOST_COUNTED, total_due
from sweeps.status.verdict import Verdict
from sweeps.text.wording import counted, few
from sweeps.views.exceptions import bulk
from sweeps.views.exceptions.filters import ExceptionFilter
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import list_page


@list_page
def overview(console: Console) -> HttpResponse:
    found = cause_summaries.pressing(console.focus, console.now, most=6)
    swept = console.focus.visible(Event.objects.filter(run__isnull=False))
    observing = console.access.workspaces().filter(observing=True)
    verdicts = list(_stoppages(console, found)) or [_leftovers(console, found)]
    return console.render(
        "sweeps/overview.html",
        verdict=verdicts[0],
        verdicts=[(each, _outage_query(console, each.service)) for each in verdicts],
        summaries=found,
        under_way=[
            each
            for each in bulk.latest(console, BulkAction.objects.all(), 5)
            if vars(each)["is_under_way"]
        ],
        due=total_due(console.focus, console.now),
        changed=swept.filter(at__gte=console.now - timedelta(days=1))[:MOST_COUNTED].count(),
        events=swept.select_related("workspace").order_by("-pk")[:8],
        observing=(observing.filter(pk=console.workspace.pk) if console.workspace else observing)[
            :10
        ],
    )


def _outage_query(console: Console, service: str) -> str:
    """An outage's own page is for staff, so a workspace's operator retries from here."""
    if not (service and console.access.operated_ids) or console.access.sees_installation:
        return ""
    return ExceptionFilter(console, console.request.GET).as_query(service=service)


def _stoppages(console: Console, found: list[CauseSummary]) -> Iterator[Verdict]:
    """All that keeps records from being repaired, the worst first."""
    if not console.is_served:
        yield Verdict("bad", "No runner is up, so nothing is being repaired.")
    elif console.silent:
        yield Verdict("bad", f"Not running on schedule: {', '.join(console.silent)}.")
    # An outage is the installation's, but whoever has records waiting is told of it.
    known = {each.service: each.figures for each in found if each.service}
    for service in _outages(console):
        waiting = known.get(service) or cause_summaries.affected_by(
            service, console.focus, console.now
        )
        if waiting.count:
            yield verdict.of_outage(service, waiting)
    if names := _sweeps(console, State.FAILING):
        yield Verdict("bad", f"A pass is failing in {names}.")
    yield from verdict.of_brakes(console.focus)


def _outages(console: Console) -> list[str]:
    return sorted({service for each in console.health for service in each.outages})


def _leftovers(console: Console, found: list[CauseSummary]) -> Verdict:
    if down := _outages(console):
        return Verdict(
            "warn", f"Unavailable, though no record here waits for it: {', '.join(down)}."
        )
    if console.pressing:
        return verdict.of_exceptions(cause_summaries.shares(console.focus, console.now), found)
    if console.stranded:
        return Verdict("warn", f"{counted(console.stranded, 'record')} stranded.")
    for type_, _, count in console.inboxes:
        if count:
            return Verdict("warn", f"{counted(count, type_.noun)} waiting for you.")
    if names := _sweeps(console, State.BEHIND):
        return Verdict("idle", f"Nothing needs a look, but some sweeps have a backlog: {names}.")
    if names := _sweeps(console, State.PAUSED):
        return Verdict("idle", f"Nothing needs a look, but some sweeps are paused: {names}.")
    passes = (each for sweep in console.health for each in sweep.passes)
    if paused := [
        each.pass_.name.replace("_", " ") for each in passes if each.state == State.PAUSED
    ]:
        return Verdict("idle", f"Nothing needs a look, but some passes are paused: {few(paused)}.")
    return Verdict("good", "Sweeps are on time, and nothing needs a look.")


def _sweeps(console: Console, state: State) -> str:
    return ", ".join(each.sweep.name for each in console.health if each.state == state)
