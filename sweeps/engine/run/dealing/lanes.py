"""A lane's records, in the order in which a run takes them."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from sweeps.db import retries
from sweeps.declare.passes import Pass
from sweeps.engine import claims
from sweeps.engine.job import LaneId
from sweeps.engine.run.dealing.lines import Line

GOLDEN_RATIO = 0.618  # Its multiples spread evenly between 0 and 1, however many are taken.


@dataclass
class Families:
    """Keeps a record, or records with the same parent, from having two calls at the same time."""

    pass_: Pass
    names: dict[str, Hashable] = field(default_factory=dict)  # The parent of each key that is read.
    busy: set[Hashable] = field(default_factory=set)

    def read(self, keys: list[str]) -> None:
        pass_ = self.pass_
        if keys and pass_.kind == "remote" and pass_.due.lock and not pass_.has_lane_per_parent:
            found = retries.read_all_workspaces(lambda: claims.parents(pass_, keys))
            self.names |= {key: (pk,) for key, pk in found.items() if pk is not None}

    def enter(self, key: str) -> bool:
        """False if the record has to wait."""
        name = self.names.get(key, key)
        if is_free := name not in self.busy:
            self.busy.add(name)
        return is_free

    def leave(self, key: str) -> None:
        self.busy.discard(self.names.get(key, key))


@dataclass(eq=False)
class Lane:
    id: LaneId
    families: Families
    lines: deque[Line] = field(default_factory=deque)  # The untried records, then the retries.
    ahead: list[str] = field(default_factory=list)  # Read from a line, and not started.
    took_retries: bool = False  # Whether the records last read were tried before.
    started: set[str] = field(default_factory=set)  # Not yet counted as done, waiting or failed.
    sampled: set[str] = field(default_factory=set)  # Taken as probes, ahead of their turn.
    put_off: set[str] = field(default_factory=set)  # Tried in this run, and not done.
    came_late: int = 0  # Records that fell due during the run.
    stopped_waiting: int = 0  # Records whose back-off ended during the run.
    is_dropped: bool = False

    @property
    def left(self) -> int:
        return 0 if self.is_dropped else len(self.ahead) + sum(each.left for each in self.lines)

    @property
    def waiting(self) -> int:
        """How many of the records that count as due have not been started."""
        unread = sum(each.left for each in self.lines if not each.is_late)
        return len(self.ahead) + max(unread - len(self.sampled), 0)

    @property
    def has_only_retries(self) -> bool:
        if self.ahead:
            return self.took_retries
        return all(each.is_retry for each in self.lines if each.left)

    def take(self, count: int, reading: int) -> list[str]:
        """Start up to `count` records that are free. `reading` is how many to read at a time."""
        keys = self._enter(count)
        # Read on if every record so far waits for a sibling, but not through the whole backlog.
        while not keys and len(self.ahead) < 4 * reading and self._read(reading):
            keys = self._enter(count)
        return keys

    def take_probe(self, number: int) -> list[str]:
        """Start an untried record from across the queue, since bad records often stand together.

        Every other probe is the newest record, so that a new good one is found at once.
        """
        place = 1 if number % 2 else number * GOLDEN_RATIO % 1
        if self.lines and self.lines[0].left and not self.lines[0].is_retry:
            found = [key for key in self.lines[0].sample(place) if key not in self.sampled]
            self.families.read(found)
            if found and self.families.enter(found[0]):
                self.came_late += self.lines[0].is_late
                self.sampled.update(found)
                self.started.update(found)
                return found
        elif self.ahead and not self.took_retries:
            self.ahead.insert(0, self.ahead.pop(int(place * (len(self.ahead) - 1))))
        return self.take(1, reading=1)

    def end(self, key: str) -> None:
        self.started.remove(key)
        self.families.leave(key)
        self.families.names.pop(key, None)

    def put_back(self, keys: list[str]) -> None:
        keys = [key for key in keys if key in self.started]
        for key in keys:
            self.started.remove(key)
            self.families.leave(key)
        self.ahead[:0] = keys

    def _enter(self, count: int) -> list[str]:
        keys: list[str] = []
        passed_over: list[str] = []
        looked_at = 0
        for key in self.ahead:
            if len(keys) == count:
                break
            looked_at += 1
            (keys if self.families.enter(key) else passed_over).append(key)
        self.ahead[:looked_at] = passed_over
        self.started.update(keys)
        return keys

    def _read(self, count: int) -> bool:
        while self.lines and not self.lines[0].left:
            self.lines.popleft()
        if not self.lines:
            return False
        self.took_retries = self.lines[0].is_retry
        taken = self.lines[0].take(count)
        keys = [key for key in taken if key not in self.sampled]
        if self.lines[0].is_late:  # It also finds the records that this run has taken already.
            seen = {*self.started, *self.ahead}
            keys = [key for key in keys if key not in seen and key not in self.put_off]
            self.stopped_waiting += len(keys) * self.took_retries
            self.came_late += len(keys) * (not self.took_retries)
        self.families.read(keys)
        self.ahead += keys
        return True
