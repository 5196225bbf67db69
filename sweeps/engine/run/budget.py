"""How long a run may go on. It ends sooner for a person who is waiting for its sweep's lock."""

import time
from datetime import timedelta

from sweeps.db import retries
from sweeps.declare.passes import Sweep
from sweeps.models import BulkItem, RunRequest

SHARE = 0.75  # Of the interval, so that a busy run ends before the next is due.
LONGEST = timedelta(minutes=4)
COURTESY_SECONDS = 8  # What is left once somebody waits. Every pass still gets its part of that.
LOOK_SECONDS = 1


class Budget:
    def __init__(self, sweep: Sweep, interval: timedelta | None, *, gives_way: bool) -> None:
        """With no interval, there is no end."""
        seconds = min(interval * SHARE, LONGEST).total_seconds() if interval else float("inf")
        self.sweep = sweep
        self.deadline = time.monotonic() + seconds
        self.look_at = time.monotonic() + LOOK_SECONDS if gives_way else float("inf")

    def left(self) -> float:
        if (now := time.monotonic()) >= self.look_at:
            self.look_at = now + LOOK_SECONDS
            if retries.discover(self._is_waited_for):
                self.deadline, self.look_at = (
                    min(self.deadline, now + COURTESY_SECONDS),
                    float("inf"),
                )
        return self.deadline - now

    def _is_waited_for(self) -> bool:
        ours = {"sweep": self.sweep.name}
        requests = RunRequest.objects.filter(
            started_at=None, finished_at=None, exception__isnull=False, **ours
        )
        return requests.exists() or BulkItem.objects.filter(BulkItem.UNDER_WAY, **ours).exists()
