"""What is timed on an estate. Both run as the plain role, at the estate's own time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import time_machine
from django.contrib.auth.models import User
from django.db import connections
from django.test import Client, override_settings

from benchmarks.estate.loading import Estate
from benchmarks.frame.bench import require
from sweeps.declare.passes import catalog
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import PassResult, Run

_TOKEN = "only-for-the-benchmark"


def idle_run(estate: Estate) -> float:
    """The seconds that a run of every sweep takes, none of which may find anything."""
    began = time.perf_counter()
    done = [runs.run(Plan(sweep, Run.Trigger.SCHEDULE, at=estate.now)) for sweep in catalog]
    seconds = time.perf_counter() - began
    results = PassResult.objects.filter(run__in=done)
    busy = [each.pass_name for each in results if each.due or each.pass_failed]
    require(not busy, f"The run was not idle: {', '.join(busy)}.")
    require(len(results) == sum(len(each.passes) for each in catalog), "A pass did not run.")
    return seconds


class Visitor:
    """It keeps to the connection that it was made on, as a web worker does."""

    def __init__(self, estate: Estate, username: str) -> None:
        self.now, self.connection = estate.now, connections["default"]
        self.client = Client(headers={"host": "localhost", "authorization": f"Bearer {_TOKEN}"})
        with time_machine.travel(self.now, tick=False):
            self.client.force_login(User.objects.get(username=username))

    def fetch(self, address: str) -> tuple[int, float]:
        """The status, and the seconds from the first middleware to the last byte."""
        with (
            time_machine.travel(self.now, tick=False),
            override_settings(SWEEPS_METRICS_TOKEN=_TOKEN),
            self._connected(),
        ):
            began = time.perf_counter()
            response = self.client.get(address)
            response.getvalue()
            seconds = time.perf_counter() - began
        require(response.status_code < 500, f"{address} answered {response.status_code}.")
        return response.status_code, seconds

    @contextmanager
    def _connected(self) -> Iterator[None]:
        outer, connections["default"] = connections["default"], self.connection
        try:
            yield
        finally:
            connections["default"] = outer
