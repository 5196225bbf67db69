"""A run's time limit. It shrinks when a person's action is waiting for the sweep's lock."""

import time
from datetime import timedelta

from sweeps.db import retries
from sweeps.declare.passes import Sweep
from sweeps.models import BulkItem, RunRequest

SHARE = 0.75  # Of the interval, so that a busy run ends before the next is due.
LONGEST = timedelta(minutes=4)
SECONDS_ONCE_AWAITED = 8  # The time left once a person is waiting. The passes still share it.
POLL_SECONDS = 1  # How often to ask whether a person is waiting.


class Budget:
    def __init__(self, sweep: Sweep, interval: timedelta | None, *, gives_way: bool) -> None:
        """With no interval, there is no limit. Without `gives_way`, the limit never shrinks."""
        seconds = min(interval * SHARE, LONGEST).total_seconds() if interval else float("inf")
        self.sweep = sweep
        self.deadline = time.monotonic() + seconds
        self.look_at = time.monotonic() + POLL_SECONDS if gives_way else float("inf")

    def left(self) -> float:
        if (now := time.monotonic()) >= self.look_at:
            self.look_at = now + POLL_SECONDS
            if retries.read_all_workspaces(self._is_waited_for):
                self.deadline = min(self.deadline, now + SECONDS_ONCE_AWAITED)
                self.look_at = float("inf")
        return self.deadline - now

    def _is_waited_for(self) -> bool:
        queued = RunRequest.objects.filter(sweep=self.sweep.name, started_at=None, finished_at=None)
        items = BulkItem.objects.filter(BulkItem.UNDER_WAY, sweep=self.sweep.name)
        return queued.filter(exception__isnull=False).exists() or items.exists()
