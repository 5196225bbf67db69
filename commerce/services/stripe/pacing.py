"""Limit the rate of one process's requests to Stripe, across all its threads."""

import threading
from time import monotonic, sleep

# Stripe allows 25 requests a second per endpoint, and 25 in total in a sandbox. Two sweeps can call
# it at once, each from its own process, and the shop's checkout needs the rest.
RATE = 8


class Pace:
    def __init__(self, rate: int) -> None:
        self.spacing = 1 / rate
        self.next_at = float("-inf")
        self.lock = threading.Lock()

    def wait(self) -> None:
        with self.lock:
            now = monotonic()
            at = max(self.next_at, now)
            self.next_at = at + self.spacing
        sleep(at - now)
