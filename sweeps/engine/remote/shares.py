"""The limits on a pass's calls: each connection's, and each lane's share of its connection's."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

from sweeps.engine.breaker import STRIKES
from sweeps.engine.remote.exchange import Exchange

SLOW_SECONDS = 1.0


class Channel:
    """One connection's concurrency and rate."""

    def __init__(
        self, concurrency: int, rate: int | None, *, is_contested: bool, is_set_based: bool
    ) -> None:
        """`is_contested` says that it may have more than one lane."""
        self.width = min(concurrency, rate or concurrency)
        self.reserve = max(self.width // 8, 1) if is_contested and self.width > 1 else 0
        # Only a set-based pass gains from larger batches. A queued call may have to be withdrawn.
        self.prepares_ahead = is_set_based and self.width > 1 and not rate
        self.out = 0
        self.spacing = 1 / rate if rate else 0
        self.next_at = float("-inf")
        self.pacing = threading.Lock()
        self.has_begun, self.is_warm = False, threading.Event()  # A call has begun, and has ended.

    def wait_for_turn(self) -> None:
        if self.spacing:
            with self.pacing:
                # The first call loads the certificates. Those that waited for that with it would
                # all arrive together.
                if self.has_begun and not self.is_warm.wait(SLOW_SECONDS):
                    self.is_warm.set()
                self.has_begun = True
                time.sleep(max(self.next_at - time.monotonic(), 0))
                # Counted from now, so that calls which were held up do not all start together.
                self.next_at = time.monotonic() + self.spacing


@dataclass(eq=False)
class Share:
    """One lane's part of a channel."""

    channel: Channel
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
