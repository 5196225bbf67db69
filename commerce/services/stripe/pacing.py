"""Keep one process's requests under a rate, however many threads make them."""

import threading
from time import monotonic, sleep

# Stripe allows 25 a second per endpoint, and 25 in all in a sandbox. Two sweeps can call it at
# once, each from a process of its own, and the shop's checkout needs the rest.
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
