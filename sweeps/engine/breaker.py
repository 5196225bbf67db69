"""Blame `Unavailable` on the smallest thing that explains it: a record, a lane or the service.

A lane is one workspace's calls to one connection. Each lane has a breaker, and so has the service's
default connection, which workspaces share. A record's first failure is a "strike" against its lane,
and also against that default unless the lane is already known to fail alone. Three strikes with no
answer between them open a breaker.

Behind an open breaker, records wait, and each run tries a few of them as probes. A record that
keeps failing while its breakers are closed is blamed itself: see `backoff.wait_for_service`.
"""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property

from sweeps.db.retries import read_all_workspaces
from sweeps.declare.services import Service
from sweeps.engine.job import Job, LaneId
from sweeps.models import Breaker, LaneBreaker, Run
from sweeps.outcomes import CredentialRejected, Unavailable
from sweeps.text.errors import describe

STRIKES = 3
PROBES = 12  # Per run, shared by a connection's lanes and passes.
CERTAIN_AFTER = 50  # With this many strikes, a lane is down for certain, and gets a single probe.
# Changes can request several runs a second. Those runs let a lane that is down rest this long.
REST = timedelta(seconds=30)


class Breakers:
    """One connection's breakers, as the passes of one run see them. `outages.save` stores them."""

    def __init__(self, service: Service, connection_id: int | None) -> None:
        self.service = service.name
        self.connection_id = connection_id
        self.is_shared = service.is_shared and connection_id is None
        self.lanes: dict[LaneId, LaneBreaker] = {}
        self.latest_call: tuple[LaneId, datetime, str] | None = None  # With its error, until saved.
        self.probes: Counter[LaneId] = Counter()  # Those that have not been answered.
        self.has_probed: set[str] = set()  # Names of passes.
        self.exhausted: set[tuple[str, LaneId]] = set()  # A pass learns no more by probing a lane.
        self.served: set[LaneId] = set()
        self.errors: dict[LaneId, Unavailable] = {}  # Each lane's latest, until it is saved.
        self.changed: set[LaneId | None] = set()  # None stands for the whole service.
        self.served_at = float("-inf")  # When the latest call that got an answer was made.
        self.failure_seconds = 0.0  # How long the latest failed call took.
        self.opened_at: dict[LaneId | None, float] = {}

    @cached_property
    def whole(self) -> Breaker:
        """It stays closed, unless workspaces share the connection."""
        stored = Breaker.objects.filter(pk=self.service)
        found = read_all_workspaces(stored.first) if self.is_shared else None
        return found or Breaker(service=self.service)

    @property
    def has_failures(self) -> bool:
        """Whether any of its breakers remembers a failure."""
        return bool(self.lanes or self.whole.strikes or self.whole.is_open)

    def is_down(self, lane: LaneId) -> bool:
        return self.whole.is_open or (lane in self.lanes and self.lanes[lane].is_open)

    def strikes(self, lane: LaneId) -> int:
        return self.lanes[lane].strikes if lane in self.lanes else 0

    def last_failure(self, lane: LaneId) -> tuple[datetime, ...]:
        """A sort key: lanes that lately worked come first, then those least recently probed."""
        return (self.lanes[lane].failed_at,) if self.strikes(lane) else ()

    def closed_at(self, lane: LaneId) -> datetime | None:
        """When the lane last came back up."""
        times = (self.whole.closed_at, lane in self.lanes and self.lanes[lane].closed_at)
        return max((each for each in times if each), default=None)

    def may_probe(self, job: Job, lane: LaneId) -> bool:
        name, state = job.pass_.full_name, self.lanes.get(lane)
        if (name, lane) in self.exhausted or (state and _is_resting(state, job)):
            return False
        # Lanes that lately worked count only the lanes probed, so one bad lane cannot use up their
        # probes. Each pass gets one probe, or another pass's bad records could keep it waiting.
        spent = self.probes.total() if self.strikes(lane) else len(self.probes)
        return spent < PROBES or name not in self.has_probed

    def note_probe(self, job: Job, lane: LaneId) -> None:
        self.probes[lane] += 1
        self.has_probed.add(job.pass_.full_name)

    def note_answer(self, job: Job, lane: LaneId, asked_at: float) -> None:
        """`asked_at` is monotonic. A call made before a breaker opened does not close it."""
        self.served.add(lane)
        self.latest_call = lane, job.now(), ""
        self.served_at = max(self.served_at, asked_at)
        self.probes.pop(lane, None)
        self.exhausted.discard((job.pass_.full_name, lane))
        if state := self.lanes.get(lane):
            self._close(job, state, lane, asked_at)
        if self._close(job, self.whole, None, asked_at):
            self._single_out_failing_lanes()

    def note_failure(
        self, job: Job, lane: LaneId, error: Unavailable, asked_at: float, *, is_new: bool
    ) -> None:
        """`is_new` says that the record was not failing already."""
        state = self.lanes.setdefault(lane, LaneBreaker.of(self.service, *lane))
        state.failed_at, state.why = job.now(), describe(error)
        state.quiet_until = state.failed_at + error.retry_after if error.retry_after else None
        self.errors[lane], self.latest_call = error, (lane, state.failed_at, state.why)
        is_certain = bool(error.outage or (is_new and isinstance(error, CredentialRejected)))
        self._strike(state, lane, is_new, is_certain)
        # If the service answered a later call while this one hung, the service is not to blame.
        if self.is_shared and not (state.fails_alone or lane.parent or asked_at < self.served_at):
            self._strike(self.whole, None, is_new, is_certain)
        if is_certain or not is_new or state.strikes >= CERTAIN_AFTER:
            self.exhausted.add((job.pass_.full_name, lane))

    def _strike(
        self, state: Breaker | LaneBreaker, name: LaneId | None, is_new: bool, is_certain: bool
    ) -> None:
        state.strikes += is_new or is_certain
        if not state.is_open and (is_certain or state.strikes >= STRIKES):
            state.is_open, self.opened_at[name] = True, time.monotonic()
        self.changed.add(name)

    def _close(
        self, job: Job, state: Breaker | LaneBreaker, name: LaneId | None, asked_at: float
    ) -> bool:
        if not (state.strikes or state.is_open) or asked_at < self.opened_at.get(name, asked_at):
            return False
        state.close(job.now())
        self.changed.add(name)
        return True

    def _single_out_failing_lanes(self) -> None:
        self.probes.clear()
        for lane, state in self.lanes.items():
            if state.strikes and not state.fails_alone:
                state.fails_alone = True
                self.changed.add(lane)

    def conclude(self, job: Job) -> None:
        """Blame a lane, not the service, if it alone failed and others were served earlier."""
        failing = {lane for lane, state in self.lanes.items() if state.strikes}
        blamed = [lane for lane in failing if not self.lanes[lane].fails_alone]
        if len(blamed) == 1 and self.served - failing:
            self._close(job, self.whole, None, time.monotonic())
            self._single_out_failing_lanes()


class ServiceBreakers:
    """The `Breakers` of each of a service's connections that has failed, or that the run calls."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._by_connection: dict[int | None, Breakers] = {None: Breakers(service, None)}
        stored = LaneBreaker.objects.filter(service=service.name)
        for each in read_all_workspaces(lambda: list(stored)):
            lane = LaneId(each.workspace_id, each.parent, each.connection_id)
            self.of(lane).lanes[lane] = each

    def __iter__(self) -> Iterator[Breakers]:
        return iter(self._by_connection.values())

    @property
    def default(self) -> Breakers:
        return self._by_connection[None]

    def of(self, lane: LaneId) -> Breakers:
        if (pk := lane.connection_id) not in self._by_connection:
            self._by_connection[pk] = Breakers(self.service, pk)
        return self._by_connection[pk]


def _is_resting(state: LaneBreaker, job: Job) -> bool:
    rest = state.failed_at + REST if job.run.trigger == Run.Trigger.CHANGE else None
    return state.is_open and any(each and each > job.now() for each in (state.quiet_until, rest))
