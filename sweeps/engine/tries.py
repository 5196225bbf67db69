"""The tries of one pass in one run: how many there may be, which are under way, how they went."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sweeps.engine import deaths, faults
from sweeps.engine.breaker import Circuit
from sweeps.engine.calls import Calls, Task
from sweeps.engine.isolation import Batch
from sweeps.engine.job import Job, Tally
from sweeps.engine.turns import Line

BULK_TURN = 500
SINGLE_TURN = 25


@dataclass
class Turn:
    """Records of one workspace that were taken together."""

    workspace_id: int | None
    keys: list[str]
    suspect: bool = False
    parents: dict[str, Any] = field(default_factory=dict)  # Read once calls start to overlap.


class Tries:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.under_way: dict[str, int | None] = {}  # Each key's workspace.
        self.circuit = Circuit(job, self.under_way)
        self.watchdog = deaths.Watchdog(job.pass_, job.watched)
        self.calls = Calls(job.context.settings, self.watchdog.wind)
        self.limit = job.context.settings.limit if job.limited else None
        self.tally = Tally()
        self.tallies: dict[int | None, Tally] = defaultdict(Tally)
        self.noted: tuple[list[str], object] | None = None

    @property
    def room(self) -> int | None:
        return None if self.limit is None else self.limit - self.tally.tried - len(self.under_way)

    def turn_size(self, line: Line, lines: int, together: bool) -> int:
        # One workspace's slow calls must not use up the time that the others are waiting for.
        is_wary = self.job.pass_.kind == "remote" and lines > 1 and not line.is_quick
        sizes = [1 if self.circuit.is_open or is_wary else BULK_TURN if together else SINGLE_TURN]
        if (room := self.room) is not None:
            sizes.append(max(room // lines, 1))
        if (limit := self.job.workspace_limit) is not None:
            used = self.job.used + Counter(self.under_way.values())
            sizes.append(max(limit - used[line.workspace_id], 0))
        return min(sizes)

    def attempt(self, turn: Turn, keys: list[str]) -> Task[Tally]:
        """Try these keys of the turn, and count the outcome."""
        job, workspace_id = self.job, turn.workspace_id
        self._note_in_hand(workspace_id, keys if turn.suspect else turn.keys)
        batch = Batch(job, self.circuit, workspace_id)
        self.under_way[keys[0]] = workspace_id
        try:
            tally = yield from batch.try_suspect(*keys) if turn.suspect else batch.attempt(keys)
        finally:
            del self.under_way[keys[0]]
        self.tally += tally
        self.tallies[workspace_id] += tally
        if not job.pass_.metered:
            job.used[workspace_id] += tally.tried
        return tally

    def start(self, task: Task[None], turn: Turn, key: str) -> None:
        """Only a remote pass's task can still be under way when this returns."""
        with self.watchdog:
            if self.calls.width == 1 or turn.suspect:
                self.calls.run(task)
            else:
                self.calls.start(task, self._lane(turn, key))

    def wait(self) -> None:
        if self.under_way:
            with self.watchdog:
                self.calls.wait()

    def _lane(self, turn: Turn, key: str) -> Hashable:
        """Records with one parent, such as an order's payments, never have calls out together."""
        if (path := self.job.pass_.due.lock) and not turn.parents:
            records = self.job.records(turn.workspace_id, turn.keys)
            pairs = records.values_list(self.job.pass_.record_type.key_sql, path)
            turn.parents = faults.discover(lambda: dict(pairs.all()))
        parent = turn.parents.get(key)
        return key if parent is None else (parent,)

    def _note_in_hand(self, workspace_id: int | None, keys: list[str]) -> None:
        """Once per turn, or again if another pass has had its say in between."""
        if self.noted == (keys, self.job.run.in_hand):
            return
        in_hand = defaultdict(list, {workspace_id: list(keys)})
        for key, home in self.under_way.items():
            if key not in keys:
                in_hand[home].append(key)
        deaths.note_in_hand(self.job.run, self.job.pass_, in_hand)
        self.noted = (keys, self.job.run.in_hand)
