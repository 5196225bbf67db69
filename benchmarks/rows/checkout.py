"""A buyer checks out over HTTP while a drain releases holds on the very same SKUs."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from typing import Any
from unittest.mock import patch

import httpx
from django.db import connection
from django.utils import timezone

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.seeding import NOW, Backlog
from benchmarks.workloads import carts
from benchmarks.workloads.contest import drain
from sweeps import Context
from sweeps.actions import tokens
from sweeps.db import scope
from sweeps.models import Workspace
from tests.support.servers.postgres import OWNER, free_port

SKUS = 100
LATER = "2099-01-01T00:00:00Z"
IDLE, DRAINING, LONGEST = "ms p95 when idle", "ms p95 in the drain", "ms longest transaction"


def _checkouts(client: httpx.Client) -> Iterator[float]:
    """One after another: open a cart of two items and place its order. Yields milliseconds."""
    for number in count():
        ref, began = f"new-{number}", time.perf_counter()
        items = [{"sku": f"sku-{(2 * number + each) % SKUS}", "quantity": 1} for each in (0, 1)]
        bodies: dict[str, dict[str, Any]] = {
            "carts": {"expires_at": LATER, "items": items},
            "orders": {"cart": ref, "currency": "USD", "total": "40.00", "pay_by": LATER},
        }
        for path, body in bodies.items():
            key = {"Idempotency-Key": f"{path}-{number}"}
            answer = client.post(path, json={"ref": ref, **body}, headers=key)
            require(answer.status_code == 201, f"POST {path} answered {answer.text}")
        yield 1000 * (time.perf_counter() - began)


def _longest_transaction_of_a_drain(database: Database) -> float:
    with database.connected():
        switch, began, lengths = connection.set_autocommit, 0.0, []

        def timed(autocommit: bool, **options: bool) -> None:
            nonlocal began
            switch(autocommit, **options)
            if autocommit:
                lengths.append(time.perf_counter() - began)
            began = time.perf_counter()

        with patch.object(connection, "set_autocommit", timed):
            drain(carts.WORKLOAD.pass_name)
    return 1000 * max(lengths)


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def _trial(bench: Bench, database: Database) -> Figures:
    shop, port = Workspace.objects.get(), free_port()
    with scope.within(shop.pk):
        secret = tokens.issue(shop, "storefront", Context(NOW), can_write=True)
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api/v1/",
        headers={"Authorization": f"Bearer {secret}"},
        timeout=60,
        trust_env=False,
    )
    runner = processes.forked()
    with processes.running(database.env(), "serve", "--port", str(port)) as web, client, runner:
        web.wait_until(lambda: "Stop with" in web.output())
        checkouts = _checkouts(client)
        warm_up, measured = bench.sized(20), bench.sized(100, least=2)
        idle = list(islice(checkouts, warm_up, warm_up + measured))
        draining = runner.submit(_longest_transaction_of_a_drain, database)
        busy = list(islice(checkouts, 2))
        while not draining.done():
            busy.append(next(checkouts))
    with database.connected(OWNER):
        require(not carts.due(timezone.now()).exists(), "The drain left carts due.")
        drift = {each for _, _, each in carts.state([])["counters"]}
        require(drift == {0}, "A stock counter disagrees with its holds.")
    return {
        IDLE: _p95(idle),
        DRAINING: _p95(busy),
        LONGEST: draining.result(),
        "checkouts in the drain": len(busy),
    }


@row("checkout", "Checkout over the API while 40,000 carts of the same shop and SKUs are drained")
def during_a_drain(bench: Bench) -> None:
    backlog = Backlog(bench.sized(40_000), workspaces=1, one_in=1)
    data = bench.database(lambda: carts.seed(backlog, SKUS))
    median = bench.interleave({"product": (data, partial(_trial, bench))})["product"]
    bench.at_most("p95 against idle", median[DRAINING] / median[IDLE], 2)
    longest = max(bench.figures["product"][LONGEST])
    bench.at_most("longest sweep transaction of any round", longest, 250, "ms")
