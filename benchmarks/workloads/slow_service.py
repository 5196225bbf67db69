"""A service that takes its time over each call, says yes to all, and notes when it was busy.

It keeps no books: the sandbox searches its own on each call, and would be the limit.
"""

import json
import os
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import NamedTuple

from django.conf import settings

from sweepconsole import service_settings
from sweepconsole.sandbox.server import Handler, Sandbox

SECONDS = 0.1
LOOK_UP, DELIVER = "/accounting/payments/find", "/fulfillment"


class Served(NamedTuple):
    began: float
    ended: float
    path: str
    key: str


class SlowService(Sandbox):
    def __init__(self) -> None:
        super().__init__()
        self.RequestHandlerClass = _Agreeing
        self.calls: list[Served] = []

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Fork the caller first, since a process with threads cannot be forked safely."""
        self.start()
        try:
            yield
        finally:
            self.stop()

    @property
    def most_at_once(self) -> int:
        changes = sorted(
            step for each in self.calls for step in ((each.began, 1), (each.ended, -1))
        )
        return max(accumulate(change for _, change in changes))

    @property
    def most_in_a_second(self) -> int:
        starts = sorted(each.began for each in self.calls)
        return max(bisect_left(starts, began + 1) - place for place, began in enumerate(starts))


def use_services(environment: dict[str, str]) -> None:
    """Point the product in this process at a service. For a forked process: it is not undone."""
    os.environ.update(environment)
    settings.COMMERCE_SERVICES = service_settings.services()
    settings.SWEEPS_WEBHOOK_ALLOWED_NETWORKS = ["127.0.0.1"]


class _Agreeing(Handler):
    server: SlowService
    wbufsize = -1  # Send the headers and the body in one write.

    def do_POST(self) -> None:
        began = time.monotonic()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = {"status": "confirmed"}
        if self.path == LOOK_UP:
            asked = json.loads(body)
            answer = asked | {"id": f"pay_{asked['ref']}", "status": "succeeded", "refunded": "0"}
        time.sleep(SECONDS)
        key = self.headers.get("Idempotency-Key", "")
        self.server.calls.append(Served(began, time.monotonic(), self.path, key))
        self.reply(200, json.dumps(answer))
