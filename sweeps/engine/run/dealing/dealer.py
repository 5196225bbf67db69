"""Take one batch from each lane in rotation, within the pass's limits and the run's time.

A lane that is down gives only probes. A lane whose calls are slow gives no record whose call would
outlast the run. Neither keeps the other lanes waiting.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto

from sweeps.engine.job import LaneId
from sweeps.engine.run.dealing.lanes import Lane
from sweeps.engine.run.dealing.lines import Line
from sweeps.engine.run.dealing.tries import Tries

BULK_TURN = 500
SINGLE_TURN = 25
BLOCKED_SECONDS = 0.01
READ_AHEAD = 4000  # About how many keys a remote pass keeps in memory, over all of its lanes.


class Progress(Enum):
    BUSY = auto()
    STALLED = auto()  # It only waits for slow calls, so the run can do something else.
    DONE = auto()


class Dealer:
    def __init__(self, tries: Tries, covers: Callable[[int | None], bool]) -> None:
        self.tries = tries
        self.job = tries.job
        self.covers = covers  # Whether the pass may, at this moment, write in a workspace.
        self.rotation: deque[Lane] = deque()
        self.blocked: set[LaneId] = set()  # Lanes whose next records all wait for other calls.

    def add(self, lines: Iterable[Line]) -> None:
        lanes = dict.fromkeys(self.rotation)
        for line in lines:
            lanes[lane := self.tries.lane(line.lane)] = None
            lane.lines.append(line)
        of = self.tries.breakers.of
        self.rotation = deque(sorted(lanes, key=lambda lane: of(lane.id).last_failure(lane.id)))

    def steps(self) -> Iterator[Progress]:
        """Yields after each transaction, and while it waits. Ends when it can start no more."""
        tries, pool, pipeline = self.tries, self.tries.pool, self.tries.pipeline
        while True:
            if pool.held:
                with tries.watchdog:
                    pipeline.receive(wait=False)
            if turn := self._next_turn():
                yield from self._start(*turn)
            if pipeline.answered:
                at_least = None if turn else 1 if pool.is_stalled else pool.total_width
                with tries.watchdog:
                    has_settled = pipeline.settle(self.blocked, at_least=at_least)
                if has_settled:
                    yield Progress.BUSY
                    continue
            if turn:
                continue
            if pool.held:
                with tries.watchdog:
                    pipeline.receive(wait=True)
                is_stalled = pool.held and pool.is_stalled and not pipeline.answered
                yield Progress.STALLED if is_stalled else Progress.BUSY
            elif self.blocked:  # By another pass's calls.
                time.sleep(BLOCKED_SECONDS)
                yield Progress.STALLED
            else:
                return

    def _next_turn(self) -> tuple[Lane, list[str]] | None:
        tries = self.tries
        self.rotation += [
            each for each in dict.fromkeys(tries.refilled) if each not in self.rotation
        ]
        tries.refilled.clear()
        self.blocked.clear()
        if (full := tries.pool.full_connections()) is None:
            return None
        # The lanes of a full connection keep their places.
        for lane in [each for each in self.rotation if each.id.connection_id not in full]:
            self.rotation.remove(lane)
            if not lane.left:
                continue
            self.rotation.append(lane)
            with tries.trying(lane.id, []):
                if keys := self._take(lane):
                    return lane, keys
        return None

    def _take(self, lane: Lane) -> list[str]:
        breakers, is_probe = self.tries.breakers.of(lane.id), self.tries.needs_probe(lane.id)
        if is_probe and (lane.started or not breakers.may_probe(self.job, lane.id)):
            return []
        self.tries.pool.share(lane.id).is_probing = is_probe
        if not (self.covers(lane.id.workspace_id) and (size := self._size(lane))):
            return []
        if not self.tries.may_enter(lane):
            self.blocked.add(lane.id)
            return []
        if not is_probe:
            ahead = min(max(READ_AHEAD // len(self.rotation), SINGLE_TURN), BULK_TURN)
            keys = lane.take(size, reading=ahead if self.tries.is_remote else size)
        elif keys := lane.take_probe(breakers.strikes(lane.id)):
            breakers.note_probe(self.job, lane.id)
        if lane.ahead and not keys:
            self.blocked.add(lane.id)
        return keys

    def _size(self, lane: Lane) -> int:
        job, tries = self.job, self.tries
        if tries.is_remote:
            room = tries.pool.room(lane.id) if tries.has_time_for(lane.id) else 0
            sizes = [room, tries.pipeline.batch_size]
        else:
            sizes = [BULK_TURN if self._is_one_batch(lane.has_only_retries) else SINGLE_TURN]
        if job.limit is not None:
            room = job.limit - tries.tried - tries.started
            sizes += [room, max(room // len(self.rotation), 1)]
        if job.workspace_limit is not None and not job.has_picks:
            sizes.append(job.workspace_limit - job.used[lane.id.workspace_id] - len(lane.started))
        return max(min(sizes), 0)

    def _is_one_batch(self, are_retries: bool) -> bool:
        is_bulk = self.job.pass_.is_bulk and not (are_retries or self.job.has_picks)
        return is_bulk or self.tries.is_remote

    def _start(self, lane: Lane, turn: list[str]) -> Iterator[Progress]:
        tries = self.tries
        if self._is_one_batch(lane.took_retries):
            tries.start(lane, turn, turn)
            yield Progress.BUSY
            return
        for place, key in enumerate(turn):
            has_stopped = lane.is_dropped or not self.covers(lane.id.workspace_id)
            if place and (has_stopped or tries.needs_probe(lane.id) or not tries.may_enter(lane)):
                tries.put_back(lane.id, turn[place:])
                return
            tries.start(lane, [key], turn)
            yield Progress.BUSY
