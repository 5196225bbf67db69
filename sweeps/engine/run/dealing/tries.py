"""Try a pass's records, and count how they end. `dealer` says which records, and when."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from sweeps.db.retries import read_all_workspaces, retry_transient
from sweeps.engine import crashes, local
from sweeps.engine.breaker import ServiceBreakers
from sweeps.engine.isolation import Isolation
from sweeps.engine.job import Job, LaneId, Tally
from sweeps.engine.remote.pipeline import Pipeline
from sweeps.engine.remote.pool import Limits, Pool
from sweeps.engine.remote.shares import SLOW_SECONDS
from sweeps.engine.run.dealing.lanes import Families, Lane
from sweeps.engine.run.dealing.lines import Line
from sweeps.engine.run.dealing.occupancy import Occupancy
from sweeps.engine.run.pass_failures import Failures
from sweeps.models import Connection, Workspace

Listener: TypeAlias = Callable[[Tally | None], object]  # Told how one record ended.


@dataclass
class Shared:
    """What the passes of one run share."""

    in_progress: crashes.InProgress
    breakers: dict[str, ServiceBreakers] = field(default_factory=dict)  # By name.
    occupancy: Occupancy = field(default_factory=Occupancy)
    # What counts toward each workspace's limit so far, by phase or else by pass.
    used: dict[str, Counter[int | None]] = field(default_factory=lambda: defaultdict(Counter))


class Tries:
    def __init__(self, job: Job, shared: Shared, failures: Failures) -> None:
        service = job.pass_.service
        if service.name not in shared.breakers:
            shared.breakers[service.name] = ServiceBreakers(service)
        self.job = job
        self.failures = failures
        self.in_progress = shared.in_progress
        self.breakers = shared.breakers[service.name]
        self.families = Families(job.pass_)
        self.occupancy = shared.occupancy
        self.lanes: dict[LaneId, Lane] = {}
        self.by_workspace: dict[int | None, list[Lane]] = defaultdict(list)
        self.refilled: list[Lane] = []  # Lanes that got records since the dealer last looked.
        self.listeners: dict[str, Listener] = {}  # By key.
        self.tallies: dict[int | None, Tally] = defaultdict(Tally)
        self.tried = 0
        self.is_remote = job.pass_.kind == "remote"
        self.watchdog = crashes.Watchdog(job.pass_, job.has_watchdog)
        self.pool = Pool(job, _limits(job), is_contested=self.is_remote and _has_several_lanes(job))
        self.pipeline = Pipeline(job, self.pool, self, self.watchdog)
        self.in_progress.calls[job.pass_.full_name] = self._calls

    @property
    def started(self) -> int:
        """How many records are being tried. No two of them are of one family."""
        return len(self.families.busy)

    def lane(self, lane_id: LaneId) -> Lane:
        if lane_id not in self.lanes:
            self.lanes[lane_id] = Lane(lane_id, self.families)
            self.by_workspace[lane_id.workspace_id].append(self.lanes[lane_id])
        return self.lanes[lane_id]

    def add_pick(self, lane_id: LaneId, key: str, listener: Listener) -> None:
        self.listeners[key] = listener
        self.families.read([key])
        self.lane(lane_id).ahead.append(key)
        self.refilled.append(self.lane(lane_id))

    def start(self, lane: Lane, keys: list[str], turn: list[str]) -> None:
        """Try the keys of this turn together. Only calls can be under way when this returns."""
        with self.watchdog:
            if self.is_remote:
                self.pipeline.prepare(lane.id, keys)
                if self.pool.is_inline:
                    self.pipeline.finish()
                return
            with self.trying(lane.id, turn) as isolation:
                isolation.attempt(keys, partial(local.attempt, isolation))
                if isolation.left_to_retry:
                    lane.lines.append(Line.of_retries(self.job, lane.id, isolation.left_to_retry))
                    self.refilled.append(lane)

    def finish_calls(self, *, slow_calls_too: bool = True) -> None:
        if self.pool.held or self.pipeline.answered:
            with self.watchdog:
                self.pipeline.finish(slow_calls_too=slow_calls_too)

    def close(self) -> None:
        """Tell the listeners whose records were never tried."""
        while self.listeners:
            self.listeners.popitem()[1](None)

    def may_enter(self, lane: Lane) -> bool:
        """False while another pass has the lane's workspace. A webhook changes no other record."""
        lanes = self.by_workspace[lane.id.workspace_id] if self.is_remote else []
        return self.job.pass_.has_lane_per_parent or self.occupancy.enter(
            self.job, lane.id.workspace_id, lambda: any(each.started for each in lanes)
        )

    def has_more(self, lane: LaneId) -> bool:
        return self.lane(lane).left > 0

    def needs_probe(self, lane: LaneId) -> bool:
        return not self.job.has_picks and self.breakers.of(lane).is_down(lane)

    def has_time_for(self, lane: LaneId) -> bool:
        """Whether a call that takes as long as the lane's last would end within the run's time."""
        probe_seconds = self.breakers.of(lane).failure_seconds if self.needs_probe(lane) else 0
        seconds = max(self.pool.share(lane).seconds, probe_seconds)
        return seconds <= SLOW_SECONDS or self.job.has_picks or seconds <= self.job.seconds_left()

    def may_call(self, lane: LaneId) -> bool:
        """Whether the lane may have one more try. If that is a probe, it is counted."""
        if not self.needs_probe(lane):
            return True
        breakers = self.breakers.of(lane)
        if may_probe := breakers.may_probe(self.job, lane) and self.has_time_for(lane):
            breakers.note_probe(self.job, lane)
        return may_probe

    @contextmanager
    def trying(self, lane_id: LaneId, keys: list[str]) -> Iterator[Isolation]:
        lane = self.lane(lane_id)
        try:
            self.in_progress.store(self.job.pass_, lane_id.workspace_id, keys)
        except Exception:  # The block cannot be skipped, so this fails the whole pass.
            self._drop(lane)
            raise
        with self.failures.contained(lane_id.workspace_id, then=partial(self._drop, lane)):
            breakers = self.breakers.of(lane_id)
            yield Isolation(self.job, breakers, lane_id, partial(self._count, lane))

    def put_back(self, lane_id: LaneId, keys: list[str]) -> None:
        lane = self.lane(lane_id)
        lane.put_back(keys)
        self.refilled.append(lane)

    def _count(self, lane: Lane, keys: Collection[str], tally: Tally) -> None:
        workspace_id = lane.id.workspace_id
        self.tallies[workspace_id] += tally
        self.tried += tally.tried
        if not self.job.pass_.metered:
            self.job.used[workspace_id] += tally.tried
        for key in lane.started.intersection(keys):
            lane.end(key)
            if self.is_remote and self.job.limited and not tally.done:
                lane.put_off.add(key)
            if listener := self.listeners.pop(key, None):
                listener(tally)

    def _drop(self, lane: Lane) -> None:
        lane.is_dropped = True
        self.put_back(lane.id, [*lane.started - {key for _, key in self._calls()}])

    def _calls(self) -> list[tuple[int | None, str]]:
        return [(each.lane.workspace_id, each.key) for each in self.pool.under_way]


def _limits(job: Job) -> Limits:
    if not (service := job.pass_.service).has_connections:
        return {}
    rows = Connection.objects.filter(service=service.name).values_list("pk", "concurrency", "rate")
    return read_all_workspaces(lambda: {pk: (most, rate) for pk, most, rate in rows})


def _has_several_lanes(job: Job) -> bool:
    second = Workspace.objects.order_by()[1:]
    return job.pass_.has_lane_per_parent or retry_transient(second.exists)
