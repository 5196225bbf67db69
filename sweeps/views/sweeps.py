"""The pages of sweeps, with their preview and their Run now, Pause and Resume buttons."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import Min
from django.http import Http404, HttpResponse

from sweeps.actions import schedule_actions
from sweeps.db import scope
from sweeps.declare.passes import Sweep, find_sweep
from sweeps.models import Run, RunRequest
from sweeps.runner import broker
from sweeps.status import history, previews, stages, stranded
from sweeps.status.health import PassHealth, SweepHealth
from sweeps.status.history import Slot
from sweeps.status.phases import Phase, phases
from sweeps.status.stranded import PassCounts
from sweeps.text.times import parse_time
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import SNOOZES, PauseForm
from sweeps.views.kit.pages import click, list_page
from sweeps.views.kit.paging import newest_first


class PreviewForm(forms.Form):
    at = forms.CharField(required=False, max_length=60)  # An ISO time, in UTC by default.

    def clean_at(self) -> datetime | None:
        try:
            return parse_time(text, UTC) if (text := self.cleaned_data["at"]) else None
        except ValueError as error:
            raise forms.ValidationError(f"{error}.") from None


@dataclass(frozen=True)
class Card:
    """What `sweeps/parts/sweep_card.html` shows of one sweep."""

    health: SweepHealth
    stoppage: stages.Stoppage | None
    is_queued: bool
    slots: list[Slot]
    passes: list[tuple[PassHealth, PassCounts, Phase | None]]

    @property
    def time_to_drain(self) -> str:
        return history.time_to_drain(self.slots, self.health.interval)


@list_page
def sweep_list(console: Console) -> HttpResponse:
    cards = _cards(console, console.health, console.pass_counts)
    return console.render(
        "sweeps/sweeps.html",
        cards=cards,
        any_queued=any(card.is_queued for card in cards) and console.has_runner,
        stages=stages.STAGES,
    )


@list_page
def detail(console: Console, name: str) -> HttpResponse:
    sweep = _find(console, name)
    healths = [each for each in console.health if each.sweep is sweep]
    [card] = _cards(console, healths, stranded.counts(sweep.passes, console.focus, console.now))
    runs = Run.objects.filter(sweep=name)
    if not console.access.sees_installation:  # A run's totals span workspaces.
        runs = runs.none()
    return console.render(
        "sweeps/sweep.html",
        card=card,
        runs=newest_first(runs.prefetch_related("results"), console.before, 20),
        stages=stages.STAGES,
    )


@list_page
def preview(console: Console, name: str) -> HttpResponse:
    sweep, form = _find(console, name), PreviewForm(console.request.GET)
    at = (form.cleaned_data["at"] or console.now) if form.is_valid() else None
    found = previews.preview_passes(sweep.passes, console.focus, at) if at else []
    return console.render(
        "sweeps/preview.html",
        sweep=sweep,
        form=form,
        at=at,
        previews=[each for each in found if each.count or each.caveats],
        later={
            label: f"{console.now + timedelta(hours=int(hours)):%Y-%m-%dT%H:%M}"
            for hours, label in SNOOZES.items()
        },
    )


@click
def run_now(console: Console, name: str) -> str:
    access, sweep = console.access, _find(console, name)
    everywhere = access.operates_installation
    if not (everywhere or access.operated_ids):
        raise PermissionDenied("Viewers cannot start a run.")
    for workspace_id in [None] if everywhere else access.operated_ids:
        schedule_actions.run_now(sweep, workspace_id, console.context())
    return console.queued(f"a run of {name}{'' if everywhere else ' for your workspaces'}")


@click
def pause(console: Console, name: str) -> str:
    sweep, data = _pausable(console, name), console.submitted(PauseForm)
    until = data["hours"] and console.now + timedelta(hours=data["hours"])
    schedule_actions.pause(sweep, until, console.context(data["note"]))
    end = f"for {SNOOZES[str(data['hours'])]}" if until else "until somebody resumes it"
    return f"Paused {name}. It changes nothing {end}."


@click
def resume(console: Console, name: str) -> str:
    shown = console.request.POST.get("shown")
    schedule_actions.resume(_pausable(console, name), console.context(), shown=shown)
    return f"Resumed {name}."


def _cards(console: Console, healths: list[SweepHealth], counts: list[PassCounts]) -> list[Card]:
    owed = RunRequest.objects.filter(started_at=None, finished_at=None).values_list("sweep")
    with scope.all_workspaces():
        asked = dict(owed.annotate(Min("requested_at")))
    queued, by_pass = broker.waiting(), {each.pass_: each for each in counts}
    cards = []
    for health in healths:
        sweep = health.sweep
        since = min(filter(None, [asked.get(sweep.name), queued.get(sweep.name)]), default=None)
        by_name = {each.name: each for each in phases(sweep, health.last_results)}
        passes = [(one, by_pass[one.pass_], by_name.get(one.pass_.phase)) for one in health.passes]
        stoppage = stages.stoppage(health, since, console.now)
        slots = history.slots(sweep, health.interval, console.now)
        cards.append(Card(health, stoppage, sweep.name in asked, slots, passes))
    return cards


def _pausable(console: Console, name: str) -> Sweep:
    if not console.may_pause:
        raise PermissionDenied(
            "A pause affects every workspace: it is for staff who may change schedules."
        )
    return _find(console, name)


def _find(console: Console, name: str) -> Sweep:
    if (sweep := find_sweep(name)) is None or sweep not in console.sweeps:
        raise Http404
    return sweep
