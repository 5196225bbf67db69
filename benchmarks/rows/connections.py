"""A run that finds nothing due costs the same, however many connections there are."""

import time
from functools import partial

from django.utils import timezone

from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from commerce.models import NoticeCursor
from commerce.services.own import Credentials
from sweeps.declare.passes import catalog
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Connection, Workspace

RUNS = 5


def _seed(count: int) -> None:
    """Each workspace has its own warehouse, and a Stripe account whose events were just read."""
    now = timezone.now()
    shops = Workspace.objects.bulk_create(Workspace(slug=f"shop-{n}") for n in range(count // 2))
    accounts = {
        "Accounting": Credentials(token="sk_test_never_called"),
        "Fulfillment": Credentials(url="http://127.0.0.1:1/"),
    }
    made = Connection.objects.bulk_create(
        Connection(
            workspace=shop,
            service=service,
            kind=credentials.kind,
            credentials=credentials.encrypted(),
            created_at=now,
        )
        for shop in shops
        for service, credentials in accounts.items()
    )
    NoticeCursor.objects.bulk_create(
        NoticeCursor(provider="Stripe", connection=each, finished_at=now, read_until=now)
        for each in made
        if each.service == "Accounting"
    )


def _idle(database: Database) -> Figures:
    def run_every_sweep() -> None:
        for sweep in catalog:
            record = runs.run(Plan(sweep))
            require(not record.results.filter(due__gt=0), f"{sweep.name} was not idle.")

    run_every_sweep()  # A runner's worker has compiled its statements before.
    began = time.perf_counter()
    for _ in range(RUNS):
        run_every_sweep()
    return {"ms": 1000 * (time.perf_counter() - began) / RUNS}


@row("connections", "An idle run of every sweep with 2,000 connections, against 20")
def idle(bench: Bench) -> None:
    counts = (bench.sized(20, least=2), bench.sized(2000, least=4))
    trials = {f"{n:,} connections": (bench.database(partial(_seed, n)), _idle) for n in counts}
    few, many = bench.interleave(trials).values()
    bench.at_most("an idle run", many["ms"] / few["ms"], 2)
