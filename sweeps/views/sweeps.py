from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse

from sweeps import actions
from sweeps.declarations import Pass, Sweep, find_sweep
from sweeps.health import PassHealth, SweepHealth
from sweeps.models import Run, RunRequest
from sweeps.phases import Phase, phases
from sweeps.stranded import Backlog
from sweeps.views.console import Console, click, page


@page
def sweep_list(console: Console) -> HttpResponse:
    backlogs = {backlog.pass_: backlog for backlog in console.backlogs}
    owed = console.access.visible(RunRequest.objects.filter(finished_at=None, exception=None))
    # A run's totals span workspaces, so they are for staff.
    runs = Run.objects.all() if console.access.sees_installation else Run.objects.none()
    return console.render(
        "sweeps/sweeps.html",
        sweeps=[(each, _rows(each, backlogs)) for each in console.health],
        queued=set(owed.values_list("sweep", flat=True)),
        running={each.sweep.name for each in console.health if each.running},
        runs=runs.order_by("-pk").prefetch_related("results")[:15],
    )


def _rows(
    health: SweepHealth, backlogs: dict[Pass, Backlog]
) -> list[tuple[PassHealth, Backlog, Phase | None]]:
    """Each pass with its backlog, and its phase's figures in the last run."""
    last = phases(health.sweep, health.last_run.results.all() if health.last_run else ())
    by_name = {phase.name: phase for phase in last}
    return [(one, backlogs[one.pass_], by_name.get(one.pass_.phase)) for one in health.passes]


@click
def run_now(console: Console, name: str) -> str:
    access, sweep = console.access, _find(name)
    everywhere = access.operates_installation
    if not (everywhere or access.operated_ids):
        raise PermissionDenied("Viewers cannot start a run.")
    for workspace_id in [None] if everywhere else access.operated_ids:
        actions.run_now(sweep, workspace_id, console.context())
    return console.queued(f"a run of {name}{'' if everywhere else ' for your workspaces'}")


@click
def set_enabled(console: Console, name: str, enabled: bool) -> str:
    if not console.may_pause:
        raise PermissionDenied(
            "A pause affects every workspace: it is for staff who may change schedules."
        )
    actions.set_enabled(_find(name), enabled, console.context())
    return f"Resumed {name}." if enabled else f"Paused {name}. It changes nothing until resumed."


def _find(name: str) -> Sweep:
    if (sweep := find_sweep(name)) is None:
        raise Http404
    return sweep
