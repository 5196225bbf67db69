"""Move a remote pass's records along: prepare a batch, call, store the answers, settle a batch.

Only the calls leave the run's thread, so a run has one connection and one transaction at a time.
Answers are stored as they arrive, and then wait a moment, so that many are settled together.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from sweeps.db.retries import LockTimeout
from sweeps.db.sql import fetch_all
from sweeps.declare.context import Context
from sweeps.engine.crashes import Watchdog
from sweeps.engine.isolation import Isolation
from sweeps.engine.job import Job, LaneId, Tally
from sweeps.engine.remote import operations
from sweeps.engine.remote.batches import Batch
from sweeps.engine.remote.exchange import Exchange
from sweeps.engine.remote.pool import Pool
from sweeps.models import Connection
from sweeps.outcomes import Refused, Unavailable

SETTLE_WITHIN_SECONDS = 3.0  # While its lane has more to do.
POLL_SECONDS = 0.1
# A loop's transaction holds its locks for as long as the loop takes, so it gets fewer records.
MOST_TOGETHER, MOST_IN_A_LOOP = 200, 16
MOST_EASY = 500  # Of calls that are easily looked up, as all of them have to be after a crash.


class Lanes(Protocol):
    """What the pipeline needs of the run."""

    def trying(self, lane: LaneId, keys: list[str], /) -> AbstractContextManager[Isolation]:
        """A block that works on these records. An error in it fails the pass in this lane only."""

    def has_more(self, lane: LaneId, /) -> bool:
        """Whether the lane has records that are yet to be prepared."""

    def may_call(self, lane: LaneId) -> bool:
        """After a failure, whether the lane's queued calls may be sent."""

    def put_back(self, lane: LaneId, keys: list[str], /) -> None:
        """These records' calls were not sent."""


class Pipeline:
    def __init__(self, job: Job, pool: Pool, lanes: Lanes, watchdog: Watchdog) -> None:
        self.job = job
        self.pool = pool
        self.lanes = lanes
        self.watchdog = watchdog
        together = MOST_EASY if job.pass_.service.is_easily_looked_up else MOST_TOGETHER
        self.batch_size = together if job.pass_.is_set_based else MOST_IN_A_LOOP
        self.answered: dict[LaneId, list[Exchange]] = {}
        self.settle_at: dict[LaneId, float] = {}
        self.impatient: set[LaneId] = set()  # They have had their one long wait for a lock.

    def prepare(self, lane: LaneId, keys: list[str]) -> None:
        with self.lanes.trying(lane, keys) as isolation:
            isolation.attempt(keys, partial(self._commit, isolation, Batch.prepare))

    def receive(self, *, wait: bool) -> None:
        """Store the answers that have arrived, and deal with the calls that have failed."""
        under_way, now = self.pool.under_way, time.monotonic()
        self.watchdog.restart(since=min([now, *(each.started_at for each in under_way)]))
        ended = self.pool.collect(POLL_SECONDS if wait else 0)
        are_stored = self._try_to_store(ended)
        for lane, exchanges in _by_lane(ended):
            with self.lanes.trying(lane, []) as isolation:
                self._sort(isolation, exchanges, are_stored)
            if any(isinstance(each.error, Unavailable) for each in exchanges):
                self._resume(lane)
        self._withdraw(each for each in under_way if each.is_stale)

    def settle(self, blocked: Container[LaneId] = (), *, at_least: int | None = None) -> bool:
        """Settle a batch of one lane's answers. False if all of them should wait for more.

        `at_least` is how many are worth a transaction now: a full batch, unless the run has time to
        spare. The `blocked` lanes have records that cannot start until others have been settled.
        """
        enough = min(at_least or self.batch_size, self.batch_size)
        for lane, answered in self.answered.items():
            share = self.pool.share(lane)
            has_more = self.lanes.has_more(lane) or share.queue or (share.out and not share.is_slow)
            is_late = lane in blocked or time.monotonic() >= self.settle_at[lane]
            if len(answered) >= enough or is_late or not has_more:
                self._settle(lane)
                return True
        return False

    def finish(self, *, slow_calls_too: bool = True) -> None:
        """Wait for the calls under way, and settle them."""
        while True:
            if self.pool.held and (slow_calls_too or not self.pool.is_stalled):
                self.receive(wait=True)
                self.settle()
            elif not self.settle(at_least=1):
                return

    def abandon(self) -> None:
        """The run has lost its lock. Store the answers under way, for the next run to apply."""
        self.pool.withdraw(self.pool.under_way)
        while self.pool.held:
            self._try_to_store(self.pool.collect(POLL_SECONDS))

    def _commit(self, isolation: Isolation, step: Callable[..., None], records: list[str]) -> None:
        def change(context: Context) -> Batch:
            if pk := lane.connection_id:  # Read each time, to use a new credential at once.
                context = replace(context, connection=fetch_all(Connection, [pk])[0])
            step(batch := Batch(self.job, lane, context), records)
            return batch

        # A batch may lock rows out of order, so it gives way before that can become a deadlock.
        lane = isolation.lane
        gives_way = len(records) > 1 or lane in self.impatient
        try:
            batch = self.job.write(lane.workspace_id, change, gives_way=gives_way)
        except LockTimeout:
            if not gives_way:
                self.impatient.add(lane)
            raise
        to_send = []
        for each in batch.going_on:
            if each.operation and each.operation.answered_at:
                self._accept(isolation, each)
            else:
                to_send.append(each)
        self.pool.submit(to_send)
        isolation.count([], Tally(released=batch.released))
        for key, tally in batch.ended.items():
            isolation.count([key], tally)

    def _try_to_store(self, ended: list[Exchange]) -> bool:
        """If this fails, `_sort` stores the answers one by one, and blames the right record."""
        with suppress(Exception):
            operations.store_answers([each for each in ended if _has_answer(each)])
            return True
        return False

    def _sort(self, isolation: Isolation, exchanges: list[Exchange], are_stored: bool) -> None:
        for each in exchanges:
            if each.has_asked and (each.error is None or isinstance(each.error, Refused)):
                isolation.breakers.note_answer(self.job, each.lane, each.started_at)
            if each.error is None:
                isolation.attempt([each.key], partial(self._store, isolation, each, are_stored))
                continue
            if not isinstance(each.error, Exception):
                raise each.error
            operations.set_aside(self.job, each)
            if isinstance(each.error, Unavailable):
                isolation.breakers.failure_seconds = self.pool.share(each.lane).seconds
                isolation.wait_for_service([each.key], each.error, each.started_at)
            else:
                isolation.blame(each.key, each.error)

    def _store(self, isolation: Isolation, exchange: Exchange, is_stored: bool, _: object) -> None:
        if _has_answer(exchange) and not is_stored:
            operations.store_answers([exchange])
        self._accept(isolation, exchange)

    def _accept(self, isolation: Isolation, exchange: Exchange) -> None:
        if exchange.is_refused:
            isolation.attempt([exchange.key], lambda _: operations.refuse(self.job, exchange))
        else:
            self.answered.setdefault(exchange.lane, []).append(exchange)
            self.settle_at.setdefault(exchange.lane, time.monotonic() + SETTLE_WITHIN_SECONDS)

    def _settle(self, lane: LaneId) -> None:
        answered = self.answered.pop(lane)
        batch = {each.key: each for each in answered[: self.batch_size]}
        if rest := answered[self.batch_size :]:
            self.answered[lane] = rest
        else:
            del self.settle_at[lane]

        def settle(transaction: Batch, keys: list[str]) -> None:
            transaction.settle([batch[key] for key in keys])

        with self.lanes.trying(lane, [*batch]) as isolation:
            isolation.attempt([*batch], partial(self._commit, isolation, settle))

    def _resume(self, lane: LaneId) -> None:
        queued = [*self.pool.share(lane).queue]
        if queued and not self.lanes.may_call(lane):
            self._withdraw(queued)
        self.pool.resume(lane)

    def _withdraw(self, exchanges: Iterable[Exchange]) -> None:
        for lane, unsent in _by_lane(self.pool.withdraw([*exchanges])):
            with self.lanes.trying(lane, []):
                for each in unsent:
                    operations.set_aside(self.job, each)
                self.lanes.put_back(lane, [each.key for each in unsent])


def _has_answer(exchange: Exchange) -> bool:
    return exchange.error is None and not exchange.is_dropped


def _by_lane(exchanges: list[Exchange]) -> Iterable[tuple[LaneId, list[Exchange]]]:
    grouped = defaultdict(list)
    for each in exchanges:
        grouped[each.lane].append(each)
    return grouped.items()
