"""What the rate limit adds to the API's cheapest request, `GET /api/v1/`."""

import time
from datetime import timedelta
from functools import partial
from http import HTTPStatus

from django.test import Client, override_settings

from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.seeding import NOW, fill_workspaces
from sweeps import Context
from sweeps.actions import tokens
from sweeps.db import scope
from sweeps.http.rates import Rate
from sweeps.models import Workspace

TIME = "ms a request"


def _trial(count: int, rate: Rate | None, database: Database) -> Figures:
    shop = Workspace.objects.get()
    with scope.within(shop.pk):
        secret = tokens.issue(shop, "storefront", Context(NOW), can_write=False)
    client = Client(headers={"Authorization": f"Bearer {secret}", "Host": "localhost"})
    with override_settings(API_RATE_LIMIT=rate):
        client.get("/api/v1/")
        began = time.perf_counter()
        statuses = {client.get("/api/v1/").status_code for _ in range(count)}
        seconds = time.perf_counter() - began
    require(statuses == {HTTPStatus.OK}, f"The API answered {statuses}.")
    return {TIME: 1000 * seconds / count}


@row("rate-limit", "1,000 reads of the API under the default rate limit, against none")
@row("rate-limit-sqlite", "The same, on SQLite", sqlite=True)
def against_no_limit(bench: Bench) -> None:
    data, count = bench.database(lambda: fill_workspaces(1)), min(bench.sized(1000), 5000)
    rates = {"limited": Rate(6000, timedelta(minutes=1)), "unlimited": None}
    medians = bench.interleave(
        {name: (data, partial(_trial, count, rate)) for name, rate in rates.items()}
    )
    bench.at_most("against no limit", medians["limited"][TIME] / medians["unlimited"][TIME], 1.1)
