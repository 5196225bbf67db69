"""Keep several of a pass's calls under way, within its concurrency and its rate.

Only the calls leave the run's thread, so a run has one connection and one transaction at a time.
They start one by one and widen as the service answers. If it falters, they are one by one again,
which is how the breaker expects to meet an outage.
"""

import threading
import time
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NoReturn, TypeAlias, TypeVar

from django.db import connection

from sweeps.declare.context import Settings
from sweeps.engine.locks import LockLost
from sweeps.outcomes import Unavailable

T = TypeVar("T")

# Yields each call that it wants made. It is sent the answer, or thrown the error.
Task: TypeAlias = Generator[Callable[[], Any], Any, T]

ANSWERS_TO_WIDEN = 3  # From then on, each answer makes room for one more call.


@dataclass(frozen=True)
class _Return:
    answer: Any = None
    error: BaseException | None = None


class Calls:
    def __init__(self, settings: Settings, on_return: Callable[[], None]) -> None:
        self.on_return = on_return
        # At most a second's worth, so that no call waits long between its prepare and its turn.
        self.widest = min(settings.concurrency, settings.rate or settings.concurrency)
        self.spacing = 1 / settings.rate if settings.rate else 0
        self.next_at = float("-inf")
        self.answered_in_a_row = 0
        self.under_way: dict[Hashable, Task[None]] = {}
        self.returns: SimpleQueue[tuple[Hashable, _Return]] = SimpleQueue()

    @property
    def width(self) -> int:
        return min(max(self.answered_in_a_row - ANSWERS_TO_WIDEN + 2, 1), self.widest)

    def run(self, task: Task[None]) -> None:
        """Take the task to its end, in this thread, with no other under way."""
        self.wait()
        returned = _Return()
        while call := _resume(task, returned):
            returned = self._noted(_make(call, self._slot()))

    def start(self, task: Task[None], lane: Hashable) -> None:
        """Start the task once its lane is free, and return once there is room for another."""
        while lane in self.under_way:
            self.collect()
        self._advance(task, lane, _Return())
        while len(self.under_way) >= self.width:
            self.collect()

    def wait(self) -> None:
        """Every task gets its answer, even if another one raises."""
        while self.under_way:
            try:
                self.collect()
            except (Exception, LockLost):
                self.wait()
                raise

    def collect(self) -> None:
        """Wait for one call to return, and take its task a step further."""
        lane, returned = self.returns.get()
        self._advance(self.under_way.pop(lane), lane, self._noted(returned))

    def _advance(self, task: Task[None], lane: Hashable, returned: _Return) -> None:
        if call := _resume(task, returned):
            threading.Thread(
                target=self._send, args=(lane, call, self._slot()), daemon=True
            ).start()
            self.under_way[lane] = task

    def _send(self, lane: Hashable, call: Callable[[], Any], at: float) -> None:
        self.returns.put((lane, _make(call, at)))
        connection.close()  # A forbidden query has opened one.

    def _slot(self) -> float:
        at = max(self.next_at, time.monotonic())
        self.next_at = at + self.spacing
        return at

    def _noted(self, returned: _Return) -> _Return:
        self.on_return()
        falters = isinstance(returned.error, Unavailable)
        self.answered_in_a_row = 0 if falters else self.answered_in_a_row + 1
        return returned


def _resume(task: Task[None], returned: _Return) -> Callable[[], Any] | None:
    """The task's next call, or None if it has ended."""
    try:
        return (
            task.throw(returned.error) if returned.error is not None else task.send(returned.answer)
        )
    except StopIteration:
        return None


def _make(call: Callable[[], Any], at: float) -> _Return:
    try:
        time.sleep(max(at - time.monotonic(), 0))
        with connection.execute_wrapper(_forbid_queries):
            return _Return(call())
    except BaseException as error:  # noqa: BLE001  It is raised again, inside the task.
        return _Return(error=error)


def _forbid_queries(*_: Any) -> NoReturn:
    raise RuntimeError("A remote call may not use the database. Put what it needs in its request.")
