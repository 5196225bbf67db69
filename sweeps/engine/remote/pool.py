"""Make a pass's calls in threads, within each connection's concurrency and rate.

A free thread goes to the lane with the fewest calls out. A lane has one call out until it is
answered, so a lane that is down holds one thread. Of a connection that lanes share, no lane takes
the last thread, and a slow lane takes at most half. A pass whose only connection has a concurrency
of one uses no threads.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from django.db import connection

from sweeps.engine.job import Job, LaneId
from sweeps.engine.remote.exchange import Exchange
from sweeps.engine.remote.shares import Channel, Share
from sweeps.outcomes import Unavailable

MOST_THREADS = 256  # Over all connections. Each holds a socket, and a process may open about 1,000.
LINGER_SECONDS = 0.01  # After one answer, wait this long for others to store with it.
BATCH_SECONDS = 0.25  # Calls that are easily looked up get this long to end, to be stored together.
LOOKUP_SECONDS = 0.8  # Prepare as many lookups as take this long.
MOST_STORED_ROUNDS = 8  # Of calls that are stored, if as many other connections are in use.

Limits = Mapping[int | None, tuple[int | None, int | None]]  # Concurrency and rate, by connection.


class Pool:
    def __init__(self, job: Job, limits: Limits, *, is_contested: bool) -> None:
        """`is_contested` says that the default connection may have more than one lane."""
        self.job = job
        self.limits = limits
        self.is_contested = is_contested
        self.channels: dict[int | None, Channel] = {}
        self.width = self._channel(None).width
        self.is_inline = self.width == 1 and not limits
        self.shares: dict[LaneId, Share] = {}
        self.active: list[Share] = []  # Those with a call queued or out.
        self.out = self.threads = 0
        self.held = 0  # Submitted, and neither collected nor withdrawn.
        self.mutex = threading.Lock()
        self.emptied = threading.Condition(self.mutex)  # No call is out any more.
        self.to_send: SimpleQueue[Exchange | None] = SimpleQueue()
        self.returned: SimpleQueue[Exchange] = SimpleQueue()

    def _channel(self, connection_id: int | None) -> Channel:
        """A connection that sets no limit of its own has the pass's."""
        if connection_id not in self.channels:
            pass_, settings = self.job.pass_, self.job.context.settings
            concurrency, rate = self.limits.get(connection_id, (None, None))
            self.channels[connection_id] = Channel(
                concurrency or (settings.concurrency if pass_.kind == "remote" else 1),
                rate or settings.rate,
                is_contested=self.is_contested and connection_id is None,
                is_set_based=pass_.is_set_based,
            )
        return self.channels[connection_id]

    def share(self, lane: LaneId) -> Share:
        if lane not in self.shares:
            channel = self._channel(lane.connection_id)
            most = 1 if lane.parent else channel.width - bool(channel.reserve)
            self.shares[lane] = Share(channel, most)
        return self.shares[lane]

    def full_connections(self) -> set[int | None] | None:
        """Those with enough calls waiting for a thread, or None if that is true of all.

        After a crash, each waiting call looks as if it was sent.
        """
        waiting = Counter[Channel]()
        with self.mutex:
            for each in self.active:
                waiting[each.channel] += len(each.queue) if self._allowance(each) > 0 else 0
        full = {
            pk
            for pk, each in self.channels.items()
            if waiting[each] >= each.width or (each.out == each.width and not each.prepares_ahead)
        }
        return None if self.out >= MOST_THREADS or (full and not self.limits) else full

    def room(self, lane: LaneId) -> int:
        """How many calls to prepare for the lane now: usually one for each of its threads.

        Lookups are not stored, so several rounds of them may be prepared at once. So may stored
        calls, while several connections are in use.
        """
        share = self.share(lane)
        channel = share.channel
        with self.mutex:
            if share.queue or share.is_paused:
                return 0
            if share.is_slow or not (share.is_answering and channel.prepares_ahead):
                return max(min(self._allowance(share), max(channel.width - channel.out, 1)), 0)
        rounds = int(LOOKUP_SECONDS / max(share.seconds, 0.001))
        at_once = 1 if share.most == 1 else channel.width
        if not (share.was_lookup or self.job.pass_.service.is_easily_looked_up):
            # A batch is one lane's, so many narrow connections would otherwise make tiny ones.
            rounds = min(rounds, self.total_width // channel.width - 1, MOST_STORED_ROUNDS)
        return at_once * max(rounds, 1)

    @property
    def total_width(self) -> int:
        """How many calls the connections in use may have out together."""
        return sum(each.width for each in self.channels.values())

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
        if self.is_inline and self.out and (only := self.to_send.get()):
            with connection.execute_wrapper(_forbid_queries):
                self._send(only)
        if self.job.pass_.service.is_easily_looked_up:
            self._wait_for_all(BATCH_SECONDS)
        ended = []
        with suppress(Empty):
            if wait and self.returned.empty():
                ended.append(self.returned.get(timeout=wait))
                self._wait_for_all(LINGER_SECONDS)
            while True:
                ended.append(self.returned.get_nowait())
        self.held -= len(ended)
        return ended

    def close(self) -> None:
        for _ in range(self.threads):
            self.to_send.put(None)
        self.threads = 0

    def _wait_for_all(self, seconds: float) -> None:
        with self.emptied:
            self.emptied.wait_for(lambda: not self.out, seconds)

    def _allowance(self, share: Share) -> int:
        """How many more calls the lane may have out, if threads are free."""
        most, channel = share.most_now, share.channel
        if not (channel.reserve and share.may_hang):
            return most - len(share.out)
        neighbors = (each for each in self.active if each.channel is channel)
        hanging = sum(len(each.out) for each in neighbors if each.may_hang)
        own = min(most, channel.width // 2) - len(share.out)
        return min(own, channel.width - channel.reserve - hanging)

    def _is_ready(self, share: Share) -> bool:
        is_free = share.channel.out < share.channel.width and bool(share.queue)
        return is_free and not share.queue[0].is_stale and self._allowance(share) > 0

    def _deal(self) -> None:
        self.active = [each for each in self.active if each.queue or each.out]
        while self.out < MOST_THREADS and (ready := [*filter(self._is_ready, self.active)]):
            share = min(ready, key=lambda each: (len(each.out), each.queue[0].queued_at))
            share.out.append(share.queue.popleft())
            self.to_send.put(share.out[-1])
            self.out += 1
            share.channel.out += 1
            if self.out > self.threads and not self.is_inline:
                self.threads += 1
                # Not an executor's thread, which would keep the process alive while a call hangs.
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        with connection.execute_wrapper(_forbid_queries):
            while exchange := self.to_send.get():
                self._send(exchange)
        connection.close()  # In case a forbidden query opened a connection.

    def _send(self, exchange: Exchange) -> None:
        share = self.share(exchange.lane)
        try:
            exchange.send(self.job.pass_.service, share.channel.wait_for_turn)
        except BaseException as error:  # noqa: BLE001  The run's own thread deals with it.
            exchange.error = error
        with self.mutex:
            share.out.remove(exchange)
            if exchange.has_asked:
                share.channel.is_warm.set()
                share.seconds = time.monotonic() - exchange.started_at
                share.was_lookup = exchange.operation is None
                share.is_answering = not isinstance(exchange.error, Unavailable)
                share.is_paused |= not share.is_answering
            self.out -= 1
            share.channel.out -= 1
            self.returned.put(exchange)
            self._deal()
            if not self.out:
                self.emptied.notify()


def _forbid_queries(*_: Any) -> NoReturn:
    raise RuntimeError("A remote call may not use the database. Put what it needs in its request.")
