"""The state of each sweep and pass, for every page, route, command and metric.

Health is read from finished runs, so a sweep shows as late even when the runner is down.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import Exists, OuterRef, QuerySet

from sweeps.db import scope
from sweeps.declare.passes import Pass, Sweep, catalog
from sweeps.models import (
    Breaker,
    Cause,
    Connection,
    LaneBreaker,
    PassResult,
    Run,
    RunLock,
    Runner,
    Schedule,
    SweepException,
    Workspace,
)
from sweeps.scheduling.settings import CurrentSettings
from sweeps.tenancy.access import Access

FAILURES_IN_A_ROW = 3
LEEWAY = timedelta(minutes=1)  # The scheduler polls twice a minute, and clocks differ a little.

_FINISHED = (Run.Status.OK, Run.Status.FAILED, Run.Status.BRAKED)


class State(StrEnum):
    """The worst comes first. A sweep that is not paused has the worst state of its passes."""

    NEVER_RUN = "never run"
    LATE = "late"
    FAILING = "failing"
    BRAKED = "braked"
    STOPPED = "stopped"  # It is not late yet, but no runner is up to run it again.
    OUTAGE = "outage"
    STARTING = "starting"  # It was just resumed, or its interval shortened, and has yet to run.
    HELD_UP = "held up"  # An earlier pass of its chain failed.
    LAST_RUN_FAILED = "last run failed"  # Some records failed, but the pass itself did not.
    BEHIND = "behind"
    HEALTHY = "healthy"
    OBSERVING = "observing"
    UNCONFIGURED = "unconfigured"
    PAUSED = "paused"


@dataclass(frozen=True)
class PassHealth:
    pass_: Pass
    state: State
    results: list[PassResult]  # From the latest whole runs, newest first.
    services_down: set[str]  # Even if `state` shows something worse.

    @property
    def is_service_down(self) -> bool:
        return bool(self.services_down)

    @property
    def keeps_failing(self) -> bool:
        failures = sum(result.pass_failed for result in self.results)
        return self.state != State.PAUSED and failures == FAILURES_IN_A_ROW


@dataclass(frozen=True)
class SweepHealth:
    sweep: Sweep
    state: State
    enabled: bool
    interval: timedelta
    is_served: bool  # A runner is up, or else something such as cron runs it.
    running: bool
    last_run: Run | None  # The latest whole run that finished its work.
    latest_run: Run | None  # The latest whole run, finished or not.
    pause: Schedule | None
    passes: list[PassHealth]

    @property
    def overdue(self) -> bool:
        return self.state in (State.NEVER_RUN, State.LATE)

    @property
    def last_results(self) -> list[PassResult]:
        last = self.last_run and self.last_run.pk
        return [result for each in self.passes for result in each.results if result.run_id == last]

    def is_on_first_run(self, now: datetime) -> bool:
        began = self.latest_run.started_at if self.latest_run and self.running else None
        return self.last_run is None and began is not None and now - began < self.interval

    @property
    def paused_passes(self) -> int:
        return sum(each.state == State.PAUSED for each in self.passes)

    @property
    def outages(self) -> list[str]:
        return sorted({name for each in self.passes for name in each.services_down})

    @property
    def alarming(self) -> bool:
        return self.overdue or any(each.keeps_failing for each in self.passes)


def check(now: datetime, access: Access | None = None) -> list[SweepHealth]:
    """The health of every sweep.

    With `access`, for a reader who sees only some workspaces: a pass is shown as braked, as having
    failed records or as in a workspace's outage only if that is so in one of theirs.
    """
    settings = CurrentSettings()
    running = set(RunLock.objects.held().values_list("sweep", flat=True))
    has_runner = Runner.objects.alive(now).exists()
    down = _down_as_a_whole(access) | _down_in_part(access)
    failing = _failing(access) if access else None
    # A run dated in the future was made under a wrong clock, and says nothing about the present.
    runs = Run.objects.filter(whole=True, started_at__lte=now + LEEWAY).order_by("-id")
    latest = {sweep: _latest(runs.filter(sweep=sweep.name)) for sweep in catalog}
    results: dict[str, list[PassResult]] = defaultdict(list)
    finished = [run.pk for _, recent in latest.values() for run in recent]
    for result in PassResult.objects.filter(run__in=finished).order_by("-run"):
        results[result.pass_name].append(result)
    last = {sweep: next(iter(recent), None) for sweep, (_, recent) in latest.items()}
    timings = {sweep: _timing(sweep, settings, last[sweep], now) for sweep in catalog}
    # A sweep last run by the command counts as run by cron, unless any such sweep is late.
    by_cron = {sweep for sweep, run in last.items() if run and run.trigger == Run.Trigger.COMMAND}
    if any(timings[each] == State.LATE and settings.enabled(each) for each in by_cron):
        by_cron.clear()

    def health_of(sweep: Sweep) -> SweepHealth:
        timing, is_served = timings[sweep], has_runner or sweep in by_cron
        if not is_served and timing in (None, State.STARTING):
            timing = State.STOPPED
        passes = [
            _pass(each, settings, timing, results[each.full_name], down, failing)
            for each in sweep.passes
        ]
        states = {each.state for each in passes}
        if timing and states != {State.PAUSED}:
            states.add(timing)
        return SweepHealth(
            sweep=sweep,
            state=_worst(states) if settings.enabled(sweep) else State.PAUSED,
            enabled=settings.enabled(sweep),
            interval=settings.interval(sweep),
            is_served=is_served,
            running=sweep.name in running,
            last_run=last[sweep],
            latest_run=latest[sweep][0],
            pause=settings.pause(sweep),
            passes=passes,
        )

    return [health_of(sweep) for sweep in catalog]


def services_down() -> set[str]:
    return set(Breaker.objects.filter(is_open=True).values_list("service", flat=True))


def _down_as_a_whole(access: Access | None) -> set[str]:
    """An outage of the default is no news to a reader whose workspaces all have their own."""
    if not (down := services_down()) or access is None or access.sees_installation:
        return down
    own = Connection.objects.current().filter(workspace=OuterRef("pk"))
    workspaces = access.visible(Workspace.objects.all())
    return {name for name in down if workspaces.exclude(Exists(own.filter(service=name))).exists()}


def _down_in_part(access: Access | None) -> set[str]:
    lanes = LaneBreaker.objects.filter(is_open=True, parent="")
    with scope.all_workspaces():
        return set((access.visible(lanes) if access else lanes).values_list("service", flat=True))


def _failing(access: Access) -> set[str]:
    kinds = (SweepException.RECORD_FAILED, SweepException.BRAKE_HELD)
    causes = access.visible(Cause.objects.filter(kind__in=kinds, open_count__gt=0))
    return set(causes.values_list("pass_name", flat=True).distinct())


def _latest(runs: QuerySet[Run]) -> tuple[Run | None, list[Run]]:
    """The latest run, and the latest few that finished their work. Usually one query."""
    newest = list(runs[: FAILURES_IN_A_ROW + 1])
    finished = [run for run in newest if run.status in _FINISHED]
    if len(finished) < FAILURES_IN_A_ROW < len(newest):
        finished = list(runs.filter(status__in=_FINISHED)[:FAILURES_IN_A_ROW])
    return next(iter(newest), None), finished[:FAILURES_IN_A_ROW]


def _timing(
    sweep: Sweep, settings: CurrentSettings, last: Run | None, now: datetime
) -> State | None:
    """None if on time. Lateness counts from the last run, or a later resume or interval change."""
    allowed = 2 * settings.interval(sweep) + LEEWAY
    if last and now - (last.finished_at or now) <= allowed:
        return None
    restarted_at = settings.restarted_at(sweep)
    if restarted_at and now - allowed <= restarted_at <= now + LEEWAY:
        return State.STARTING
    return State.LATE if last else State.NEVER_RUN


def _pass(
    pass_: Pass,
    settings: CurrentSettings,
    timing: State | None,
    results: list[PassResult],
    down: set[str],
    failing: Container[str] | None,
) -> PassHealth:
    if halt := settings.halt(pass_):
        return PassHealth(pass_, State(halt.value), results, services_down=set())
    is_idle = pass_.record_type.needs_workspace and settings.all_observing
    services_down = pass_.service_names & down
    last = next(iter(results), PassResult())
    is_visible = failing is None or pass_.full_name in failing
    found = {
        timing or State.STARTING: timing or not results,
        State.FAILING: last.pass_failed,
        State.BRAKED: last.status == PassResult.Status.BRAKED and is_visible,
        State.OUTAGE: services_down and not is_idle,
        State.HELD_UP: last.status == PassResult.Status.SKIPPED and pass_.sweep.chained,
        State.LAST_RUN_FAILED: last.status == PassResult.Status.FAILED and is_visible,
        State.BEHIND: last.behind,
        State.OBSERVING if is_idle else State.HEALTHY: True,
    }
    state = _worst({state for state, applies in found.items() if applies})
    return PassHealth(pass_, state, results, services_down)


def _worst(states: set[State]) -> State:
    return next((state for state in State if state in states), State.HEALTHY)
