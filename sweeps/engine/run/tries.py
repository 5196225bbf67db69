"""The tries of one pass in one run: their limits, which are under way, and their outcomes."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sweeps.engine import crashes
from sweeps.engine.breaker import Circuit
from sweeps.engine.job import Job, Tally
from sweeps.engine.remote.calls import Calls, Task
from sweeps.engine.remote.lanes import Lanes
from sweeps.engine.run.isolation import Batch
from sweeps.engine.run.turns import Line

BULK_TURN = 500
SINGLE_TURN = 25


@dataclass
class Turn:
    """Records of one workspace that were taken together."""

    workspace_id: int | None
    keys: list[str]
    suspect: bool = False


class Tries:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.under_way: dict[str, int | None] = {}  # Each key's workspace.
        self.circuit = Circuit(job, self.under_way)
        self.watchdog = crashes.Watchdog(job.pass_, job.has_watchdog)
        self.calls = Calls(job.context.settings, self.watchdog.restart)
        self.lanes = Lanes(job)
        self.limit = job.context.settings.limit if job.limited else None
        self.tallies: dict[int | None, Tally] = defaultdict(Tally)
        self.tally = Tally()  # The sum of `tallies`, kept because every turn needs it.
        # The keys and `Run.in_progress` that were last written, to skip an identical write.
        self.stored: tuple[list[str], object] | None = None

    @property
    def room(self) -> int | None:
        return None if self.limit is None else self.limit - self.tally.tried - len(self.under_way)

    def turn_size(self, line: Line, lines: int, together: bool) -> int:
        # One workspace's slow calls must not use up the time that the others are waiting for.
        may_be_slow = self.job.pass_.kind == "remote" and lines > 1 and not line.is_quick
        sizes = [
            1 if self.circuit.is_open or may_be_slow else BULK_TURN if together else SINGLE_TURN
        ]
        if (room := self.room) is not None:
            sizes.append(max(room // lines, 1))
        if (limit := self.job.workspace_limit) is not None:
            used = self.job.used + Counter(self.under_way.values())
            sizes.append(max(limit - used[line.workspace_id], 0))
        return min(sizes)

    def attempt(self, turn: Turn, keys: list[str]) -> Task[Tally]:
        """Try these keys of the turn, and count the outcome."""
        job, workspace_id = self.job, turn.workspace_id
        self._store_in_progress(workspace_id, keys if turn.suspect else turn.keys)
        batch = Batch(job, self.circuit, workspace_id)
        self.under_way[keys[0]] = workspace_id
        try:
            tally = yield from batch.try_suspect(*keys) if turn.suspect else batch.attempt(keys)
        finally:
            del self.under_way[keys[0]]
        self.tallies[workspace_id] += tally
        self.tally += tally
        if not job.pass_.metered:
            job.used[workspace_id] += tally.tried
        return tally

    def free(self, keys: list[str]) -> list[str]:
        """The keys that can start now: no record with the same parent has a call under way."""
        return self.lanes.free(keys, self.calls.under_way)

    def start(self, task: Task[None], turn: Turn, key: str) -> None:
        """Only a remote pass's task can still be under way when this returns."""
        with self.watchdog:
            if self.calls.width == 1 or turn.suspect:
                self.lanes.forget(key)
                self.calls.run(task)
            else:
                self.calls.start(task, self.lanes.enter(key))

    def wait(self) -> None:
        if self.under_way:
            with self.watchdog:
                self.calls.wait()

    def wait_for_one(self) -> None:
        with self.watchdog:
            self.calls.collect()

    def _store_in_progress(self, workspace_id: int | None, keys: list[str]) -> None:
        """Store the records in progress: once per turn, and again if another pass ran between."""
        if self.stored == (keys, self.job.run.in_progress):
            return
        in_progress = defaultdict(list, {workspace_id: list(keys)})
        for key, other_workspace_id in self.under_way.items():
            if key not in keys:
                in_progress[other_workspace_id].append(key)
        crashes.store_in_progress(self.job.run, self.job.pass_, in_progress)
        self.stored = (keys, self.job.run.in_progress)
