"""Take one turn of records from each workspace's line in rotation, and start trying them."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sweeps.engine.remote.calls import Task
from sweeps.engine.run.pass_failures import Failures
from sweeps.engine.run.tries import SINGLE_TURN, Tries, Turn
from sweeps.engine.run.turns import Line

QUICK_SECONDS = 0.2  # A try within this time is quick. Concurrent calls each add this much.
MOST_PASSED_OVER = 100  # How far to read ahead in a line for a record whose lane is free.


@dataclass(frozen=True)
class Serving:
    tries: Tries
    failures: Failures
    may_go_on: Callable[[], bool]
    covers: Callable[[int | None], bool]
    together: bool = False  # Whether a turn's records are tried as one batch.
    suspects: bool = False  # Suspects ignore limits, as they counted in the crashed run.

    def serve(self, lines: deque[Line]) -> Iterator[None]:
        """Yields after each batch is started. A line leaves `lines` once it is empty."""
        stalled = 0  # Lines in a row whose records all wait for a call that is under way.
        while lines and (self.suspects or self.tries.room != 0) and self.may_go_on():
            line = lines.popleft()
            if not (line.has_more and (size := self._size(line, len(lines) + 1))):
                continue
            lines.append(line)
            with self.failures.contained(dropping=line):
                turn = self._take(line, size)
                stalled = stalled + 1 if line.passed_over and not turn.keys else 0
                yield from self._start(line, turn)
            if stalled >= len(lines):
                stalled = 0
                self.tries.wait_for_one()
                yield
        self.tries.wait()

    def _size(self, line: Line, lines: int) -> int:
        return SINGLE_TURN if self.suspects else self.tries.turn_size(line, lines, self.together)

    def _take(self, line: Line, size: int) -> Turn:
        if self.suspects or not self.tries.lanes.are_shared:
            return Turn(line.workspace_id, line.take(size), self.suspects)
        waiting = line.passed_over
        while not (keys := self.tries.free(waiting)[:size]):
            if not line.left or len(waiting) >= MOST_PASSED_OVER:
                break
            waiting += line.take(SINGLE_TURN if waiting else size)
        line.passed_over = [key for key in waiting if key not in keys]
        return Turn(line.workspace_id, keys)

    def _start(self, line: Line, turn: Turn) -> Iterator[None]:
        for batch in [turn.keys] if self.together and turn.keys else [[key] for key in turn.keys]:
            if line.is_dropped or not (self.may_go_on() and self.covers(turn.workspace_id)):
                line.drop()
                return
            self.tries.start(self._try(line, turn, batch), turn, batch[0])
            yield

    def _try(self, line: Line, turn: Turn, keys: list[str]) -> Task[None]:
        with self.failures.contained(dropping=line):
            began = time.monotonic()
            yield from self.tries.attempt(turn, keys)
            line.is_quick = time.monotonic() - began < QUICK_SECONDS * self.tries.calls.width
