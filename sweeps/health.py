"""Silence is an alarm. Health is read from finished runs, so it is true when the runner is dead."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.db.models import QuerySet

from sweeps.controls import Controls
from sweeps.declarations import Pass, Sweep, catalog
from sweeps.models import PassResult, Run, RunLock, Schedule

FAILURES_IN_A_ROW = 3
LEEWAY = timedelta(minutes=1)  # The scheduler looks twice a minute, and clocks differ a little.

_FINISHED = (Run.Status.OK, Run.Status.FAILED, Run.Status.BRAKED)


class State(StrEnum):
    HEALTHY = "healthy"
    NEVER_RUN = "never run"
    LATE = "late"
    FAILING = "failing"
    BRAKED = "braked"
    PAUSED = "paused"
    OBSERVING = "observing"
    UNCONFIGURED = "unconfigured"


@dataclass(frozen=True)
class PassHealth:
    pass_: Pass
    state: State
    results: list[PassResult]  # From the latest whole runs, newest first.

    @property
    def keeps_failing(self) -> bool:
        crashes = sum(result.crashed for result in self.results)
        return self.state != State.PAUSED and crashes == FAILURES_IN_A_ROW


@dataclass(frozen=True)
class SweepHealth:
    sweep: Sweep
    state: State
    enabled: bool
    interval: timedelta
    running: bool
    last_run: Run | None  # The latest whole run that finished its work.
    latest_run: Run | None  # Whatever became of it.
    pause: Schedule | None
    passes: list[PassHealth]

    @property
    def silent(self) -> bool:
        return self.state in (State.NEVER_RUN, State.LATE)

    @property
    def last_results(self) -> list[PassResult]:
        last = self.last_run and self.last_run.pk
        return [result for each in self.passes for result in each.results if result.run_id == last]

    def is_on_its_first_run(self, now: datetime) -> bool:
        began = self.latest_run.started_at if self.latest_run and self.running else None
        return self.last_run is None and began is not None and now - began < self.interval

    @property
    def alarming(self) -> bool:
        return self.silent or any(each.keeps_failing for each in self.passes)


def check(now: datetime) -> list[SweepHealth]:
    controls = Controls()
    running = set(RunLock.objects.held().values_list("sweep", flat=True))
    # A run from the future was made under a wrong clock, and must not vouch for the present.
    runs = Run.objects.filter(whole=True, started_at__lte=now + LEEWAY).order_by("-id")
    latest = {sweep: _latest(runs.filter(sweep=sweep.name)) for sweep in catalog}
    results: dict[str, list[PassResult]] = defaultdict(list)
    finished = [run.pk for _, recent in latest.values() for run in recent]
    for result in PassResult.objects.filter(run__in=finished).order_by("-run"):
        results[result.pass_name].append(result)
    return [
        _sweep(sweep, controls, sweep.name in running, *latest[sweep], results, now)
        for sweep in catalog
    ]


def _latest(runs: QuerySet[Run]) -> tuple[Run | None, list[Run]]:
    """The latest, and the latest few that finished their work. As a rule, in one query."""
    newest = list(runs[: FAILURES_IN_A_ROW + 1])
    finished = [run for run in newest if run.status in _FINISHED]
    if len(finished) < FAILURES_IN_A_ROW < len(newest):
        finished = list(runs.filter(status__in=_FINISHED)[:FAILURES_IN_A_ROW])
    return next(iter(newest), None), finished[:FAILURES_IN_A_ROW]


def _sweep(
    sweep: Sweep,
    controls: Controls,
    running: bool,
    latest: Run | None,
    recent: list[Run],
    results: dict[str, list[PassResult]],
    now: datetime,
) -> SweepHealth:
    interval, enabled = controls.interval(sweep), controls.enabled(sweep)
    silence = None
    if not recent:
        silence = State.NEVER_RUN
    elif now - (recent[0].finished_at or now) > 2 * interval + LEEWAY:
        silence = State.LATE
    passes = [_pass(pass_, controls, silence, results[pass_.full_name]) for pass_ in sweep.passes]
    return SweepHealth(
        sweep=sweep,
        state=_overall({each.state for each in passes}, silence) if enabled else State.PAUSED,
        enabled=enabled,
        interval=interval,
        running=running,
        last_run=recent[0] if recent else None,
        latest_run=latest,
        pause=controls.pause(sweep),
        passes=passes,
    )


def _pass(
    pass_: Pass, controls: Controls, silence: State | None, results: list[PassResult]
) -> PassHealth:
    if halt := controls.halt(pass_):
        state = State(halt.value)
    elif silence or not results:
        state = silence or State.NEVER_RUN
    elif results[0].crashed:
        state = State.FAILING
    elif results[0].status == PassResult.Status.BRAKED:
        state = State.BRAKED
    elif pass_.record_type.needs_workspace and controls.all_observing:
        state = State.OBSERVING
    else:
        state = State.HEALTHY
    return PassHealth(pass_, state, results)


def _overall(states: set[State], silence: State | None) -> State:
    if states == {State.PAUSED}:
        return State.PAUSED
    if silence:
        return silence
    telling = (State.FAILING, State.BRAKED, State.HEALTHY, State.OBSERVING, State.UNCONFIGURED)
    return next((state for state in telling if state in states), State.HEALTHY)
