"""Make several of a pass's calls at once, within its concurrency and its rate.

Only the calls leave the run's thread, so a run has one connection and one transaction at a time.
Concurrency starts at one and grows as the service answers. After an `Unavailable` it drops back to
one, because the breaker counts failures in a row.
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

# A task yields each call to make. The answer is sent into it, or the error is thrown into it.
Task: TypeAlias = Generator[Callable[[], Any], Any, T]

ANSWERS_TO_WIDEN = 3  # After this many answers in a row, each answer allows one more call at once.


@dataclass(frozen=True)
class _Result:
    answer: Any = None
    error: BaseException | None = None


class Calls:
    def __init__(self, settings: Settings, on_return: Callable[[], None]) -> None:
        self.on_return = on_return
        # At most a second's worth of calls, so that no call waits long after its `prepare`.
        self.most_at_once = min(settings.concurrency, settings.rate or settings.concurrency)
        self.spacing = 1 / settings.rate if settings.rate else 0
        self.next_at = float("-inf")
        self.answered_in_a_row = 0
        self.under_way: dict[Hashable, Task[None]] = {}
        self.returns: SimpleQueue[tuple[Hashable, _Result]] = SimpleQueue()

    @property
    def width(self) -> int:
        return min(max(self.answered_in_a_row - ANSWERS_TO_WIDEN + 2, 1), self.most_at_once)

    def run(self, task: Task[None]) -> None:
        """Run the task to its end in this thread, after all other tasks have finished."""
        self.wait()
        returned = _Result()
        while call := _resume(task, returned):
            returned = self._count_return(_make(call, self._next_start()))

    def start(self, task: Task[None], lane: Hashable) -> None:
        """Start the task once its lane is free, and return once there is room for another."""
        while lane in self.under_way:
            self.collect()
        self._advance(task, lane, _Result())
        while len(self.under_way) >= self.width:
            self.collect()

    def wait(self) -> None:
        """Finish every task, even if one of them raises."""
        while self.under_way:
            try:
                self.collect()
            except (Exception, LockLost):
                self.wait()
                raise

    def collect(self) -> None:
        """Wait for one call to return, and resume its task."""
        lane, returned = self.returns.get()
        self._advance(self.under_way.pop(lane), lane, self._count_return(returned))

    def _advance(self, task: Task[None], lane: Hashable, returned: _Result) -> None:
        if call := _resume(task, returned):
            threading.Thread(
                target=self._send, args=(lane, call, self._next_start()), daemon=True
            ).start()
            self.under_way[lane] = task

    def _send(self, lane: Hashable, call: Callable[[], Any], at: float) -> None:
        self.returns.put((lane, _make(call, at)))
        connection.close()  # In case a forbidden query opened a connection.

    def _next_start(self) -> float:
        at = max(self.next_at, time.monotonic())
        self.next_at = at + self.spacing
        return at

    def _count_return(self, returned: _Result) -> _Result:
        self.on_return()
        is_unavailable = isinstance(returned.error, Unavailable)
        self.answered_in_a_row = 0 if is_unavailable else self.answered_in_a_row + 1
        return returned


def _resume(task: Task[None], returned: _Result) -> Callable[[], Any] | None:
    """The task's next call, or None if it has ended."""
    try:
        if returned.error is not None:
            return task.throw(returned.error)
        return task.send(returned.answer)
    except StopIteration:
        return None


def _make(call: Callable[[], Any], at: float) -> _Result:
    try:
        time.sleep(max(at - time.monotonic(), 0))
        with connection.execute_wrapper(_forbid_queries):
            return _Result(call())
    except BaseException as error:  # noqa: BLE001  It is raised again, inside the task.
        return _Result(error=error)


def _forbid_queries(*_: Any) -> NoReturn:
    raise RuntimeError("A remote call may not use the database. Put what it needs in its request.")
