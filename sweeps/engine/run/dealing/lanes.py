"""A lane's records, in the order in which a run takes them."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sweeps.db import retries
from sweeps.declare.passes import Pass
from sweeps.declare.record_types import follow
from sweeps.engine import claims
from sweeps.engine.job import LaneId
from sweeps.engine.run.dealing.lines import Line

GOLDEN_RATIO = 0.618  # Its multiples spread evenly between 0 and 1, however many are taken.


@dataclass
class Families:
    """Keeps a record, or records with the same parent, from having two calls at the same time.

    That holds across the passes of a run, which share `busy`.
    """

    pass_: Pass
    busy: set[Hashable]
    names: dict[str, tuple[Hashable, ...]] = field(default_factory=dict)  # By key, once read.

    def read(self, keys: list[str]) -> None:
        pass_, type_ = self.pass_, self.pass_.record_type
        if pass_.kind != "remote" or not keys:
            return
        parents: dict[str, Any] = {}
        if pass_.due.lock and not pass_.has_lane_per_parent:
            model = follow(type_.model, pass_.due.lock).related_model
            found = retries.read_all_workspaces(lambda: claims.parents(pass_, keys))
            parents = {key: [(model, pk)] for key, pk in found.items() if pk is not None}
        for key, pk in zip(keys, type_.pks(keys), strict=True):
            self.names[key] = ((type_.model, pk), *parents.get(key, ()))

    def enter(self, key: str) -> bool:
        """False if the record has to wait."""
        names = self.names.get(key, ())
        if is_free := self.busy.isdisjoint(names):
            self.busy.update(names)
        return is_free

    def leave(self, key: str) -> None:
        self.busy.difference_update(self.names.get(key, ()))


@dataclass(eq=False)
class Lane:
    id: LaneId
    families: Families
    lines: deque[Line] = field(default_factory=deque)  # The untried records, then the retries.
    ahead: list[str] = field(default_factory=list)  # Read from a line, and not started.
    took_retries: bool = False  # Whether the records last read were tried before.
    started: set[str] = field(default_factory=set)  # Not yet counted as done, waiting or failed.
    sampled: set[str] = field(default_factory=set)  # Taken as probes, ahead of their turn.
    came_late: int = 0  # Records that fell due during the run.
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
        # A record whose lookup is under way has no back-off, so a late line finds it again.
        taken = self.lines[0].take(count)
        keys = [key for key in taken if key not in self.sampled and key not in self.started]
        self.came_late += len(keys) * self.lines[0].is_late
        self.families.read(keys)
        self.ahead += keys
        return True
