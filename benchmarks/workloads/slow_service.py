"""The sandbox, taking its time over each call and noting when it was busy."""

import time
from bisect import bisect_left
from itertools import accumulate

from sweepconsole.sandbox.books import Json
from sweepconsole.sandbox.server import Handler, Sandbox

SECONDS = 0.1


class SlowService(Sandbox):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__()
        self.RequestHandlerClass = _SlowWithWebhooks
        self.calls: list[tuple[float, float]] = []

    def act(self, path: str, asked: Json, key: str) -> str:
        self.dawdle()
        return super().act(path, asked, key)

    def dawdle(self) -> None:
        began = time.monotonic()
        time.sleep(SECONDS)
        self.calls.append((began, time.monotonic()))

    @property
    def most_at_once(self) -> int:
        changes = sorted(step for began, ended in self.calls for step in ((began, 1), (ended, -1)))
        return max(accumulate(change for _, change in changes))

    @property
    def most_in_a_second(self) -> int:
        starts = sorted(began for began, _ in self.calls)
        return max(bisect_left(starts, began + 1) - place for place, began in enumerate(starts))


class _SlowWithWebhooks(Handler):
    server: SlowService

    def steer(self, path: str, asked: Json) -> None:
        self.server.dawdle()
        super().steer(path, asked)
