"""Make a pass's calls in threads, within its concurrency and its rate.

A free thread goes to the lane with the fewest calls out. A lane has one call out until it is
answered, so a lane that is down holds one thread. While other lanes may need threads, no lane takes
the last one, and a slow lane takes at most half. With a concurrency of one there are no threads.
"""

import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from django.db import connection

from sweeps.engine.breaker import STRIKES
from sweeps.engine.job import Job, LaneId
from sweeps.engine.remote.exchange import Exchange
from sweeps.outcomes import Unavailable

SLOW_SECONDS = 1.0
LINGER_SECONDS = 0.01  # After one answer, wait this long for others to store with it.
BATCH_SECONDS = 0.25  # Calls that are easily looked up get this long to end, to be stored together.
LOOKUP_SECONDS, MOST_ROUNDS = 0.8, 16  # Prepare as many lookups as take this long.


@dataclass(eq=False)
class Share:
    """One lane's part of the pool."""

    most: int
    queue: deque[Exchange] = field(default_factory=deque)
    out: list[Exchange] = field(default_factory=list)
    seconds: float = 0  # How long its latest call took.
    was_lookup: bool = False  # Likewise, its latest call.
    is_answering: bool = False
    is_probing: bool = False
    is_paused: bool = False  # A call has failed, and the run has yet to say whether to go on.

    @property
    def is_slow(self) -> bool:
        return max(self.seconds, self._seconds_out(0)) > SLOW_SECONDS

    @property
    def most_now(self) -> int:
        if self.is_paused or self.is_answering:
            return 0 if self.is_paused else self.most
        # The call may hang because of its record, so try another once it has taken too long.
        tries_another = self._seconds_out(-1) > SLOW_SECONDS and not self.is_probing
        return min(len(self.out) + 1, STRIKES, self.most) if tries_another else 1

    def _seconds_out(self, place: int) -> float:
        return time.monotonic() - self.out[place].started_at if self.out else 0

    @property
    def may_hang(self) -> bool:
        return self.is_slow or (self.is_probing and not self.is_answering)


class Pool:
    def __init__(self, job: Job, *, is_contested: bool) -> None:
        """`is_contested` says that the pass may have more than one lane."""
        settings = job.context.settings
        self.service = job.pass_.service
        most = settings.concurrency if job.pass_.kind == "remote" else 1
        self.width = min(most, settings.rate or most)
        self.reserve = max(self.width // 8, 1) if is_contested and self.width > 1 else 0
        self.spacing = 1 / settings.rate if settings.rate else 0
        # Only a set-based pass gains from larger batches. A queued call may have to be withdrawn.
        self.prepares_ahead = job.pass_.is_set_based and self.width > 1 and not settings.rate
        self.next_at = float("-inf")
        self.shares: dict[LaneId, Share] = {}
        self.active: list[Share] = []  # Those with a call queued or out.
        self.out = self.threads = 0
        self.held = 0  # Submitted, and neither collected nor withdrawn.
        self.mutex, self.pacing = threading.Lock(), threading.Lock()
        self.to_send: SimpleQueue[Exchange | None] = SimpleQueue()
        self.returned: SimpleQueue[Exchange] = SimpleQueue()

    def share(self, lane: LaneId) -> Share:
        if lane not in self.shares:
            self.shares[lane] = Share(1 if lane.parent else self.width - bool(self.reserve))
        return self.shares[lane]

    @property
    def is_full(self) -> bool:
        """Whether enough calls wait for a thread. After a crash, each looks as if it was sent."""
        with self.mutex:
            waiting = sum(len(each.queue) for each in self.active if self._allowance(each) > 0)
        return waiting >= self.width or (self.out == self.width and not self.prepares_ahead)

    def room(self, lane: LaneId) -> int:
        """How many calls to prepare for the lane now: at most one for each of the threads.

        Lookups are not stored, so several rounds of them may be prepared at once.
        """
        share = self.share(lane)
        with self.mutex:
            if share.queue or share.is_paused:
                return 0
            if share.is_slow or not (share.is_answering and self.prepares_ahead):
                return max(min(self._allowance(share), max(self.width - self.out, 1)), 0)
        rounds = int(min(LOOKUP_SECONDS / max(share.seconds, 0.001), MOST_ROUNDS))
        at_once = 1 if share.most == 1 else self.width
        return at_once * (
            max(rounds, 1) if share.was_lookup or self.service.is_easily_looked_up else 1
        )

    @property
    def is_stalled(self) -> bool:
        """Whether only slow lanes have calls out."""
        with self.mutex:
            return self.returned.empty() and all(each.is_slow for each in self.active if each.out)

    @property
    def under_way(self) -> list[Exchange]:
        with self.mutex:
            return [each for share in self.active for each in (*share.out, *share.queue)]

    def submit(self, exchanges: Iterable[Exchange]) -> None:
        with self.mutex:
            for each in exchanges:
                each.queued_at, share = time.monotonic(), self.share(each.lane)
                if share not in self.active:
                    self.active.append(share)
                share.queue.append(each)
                self.held += 1
            self._deal()

    def resume(self, lane: LaneId) -> None:
        with self.mutex:
            self.share(lane).is_paused = False
            self._deal()

    def withdraw(self, exchanges: Iterable[Exchange]) -> list[Exchange]:
        """Take back those of the calls that have not been sent, and return them."""
        with self.mutex:
            unsent = [each for each in exchanges if each in self.share(each.lane).queue]
            for each in unsent:
                self.share(each.lane).queue.remove(each)
            self.held -= len(unsent)
            self._deal()
        return unsent

    def collect(self, wait: float) -> list[Exchange]:
        """The calls that have ended. If none has, wait up to this many seconds for one."""
        if self.width == 1 and self.out and (only := self.to_send.get()):
            with connection.execute_wrapper(_forbid_queries):
                self._send(only)
        until = time.monotonic() + BATCH_SECONDS * self.service.is_easily_looked_up
        while self.out and time.monotonic() < until:
            time.sleep(LINGER_SECONDS / 4)
        ended = []
        with suppress(Empty):
            if wait and self.returned.empty():
                ended.append(self.returned.get(timeout=wait))
                time.sleep(LINGER_SECONDS if self.out else 0)
            while True:
                ended.append(self.returned.get_nowait())
        self.held -= len(ended)
        return ended

    def close(self) -> None:
        for _ in range(self.threads):
            self.to_send.put(None)
        self.threads = 0

    def _allowance(self, share: Share) -> int:
        """How many more calls the lane may have out, if threads are free."""
        most = share.most_now
        if not (self.reserve and share.may_hang):
            return most - len(share.out)
        hanging = sum(len(each.out) for each in self.active if each.may_hang)
        return min(min(most, self.width // 2) - len(share.out), self.width - self.reserve - hanging)

    def _deal(self) -> None:
        self.active = [each for each in self.active if each.queue or each.out]
        while self.out < self.width:
            waiting = (each for each in self.active if each.queue and not each.queue[0].is_stale)
            if not (ready := [each for each in waiting if self._allowance(each) > 0]):
                return
            share = min(ready, key=lambda each: (len(each.out), each.queue[0].queued_at))
            share.out.append(share.queue.popleft())
            self.to_send.put(share.out[-1])
            self.out += 1
            if self.out > self.threads and self.width > 1:
                self.threads += 1
                # Not an executor's thread, which would keep the process alive while a call hangs.
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        with connection.execute_wrapper(_forbid_queries):
            while exchange := self.to_send.get():
                self._send(exchange)
        connection.close()  # In case a forbidden query opened a connection.

    def _send(self, exchange: Exchange) -> None:
        try:
            exchange.send(self.service, self._wait_for_turn)
        except BaseException as error:  # noqa: BLE001  The run's own thread deals with it.
            exchange.error = error
        with self.mutex:
            share = self.share(exchange.lane)
            share.out.remove(exchange)
            if exchange.has_asked:
                share.seconds = time.monotonic() - exchange.started_at
                share.was_lookup = exchange.operation is None
                share.is_answering = not isinstance(exchange.error, Unavailable)
                share.is_paused |= not share.is_answering
            self.out -= 1
            self.returned.put(exchange)
            self._deal()

    def _wait_for_turn(self) -> None:
        if self.spacing:
            with self.pacing:
                time.sleep(max(self.next_at - time.monotonic(), 0))
                # Counted from now, so that calls which were held up do not all start together.
                self.next_at = time.monotonic() + self.spacing


def _forbid_queries(*_: Any) -> NoReturn:
    raise RuntimeError("A remote call may not use the database. Put what it needs in its request.")
