"""Closing a month: comparing the provider's export, and the figures of the Money page."""

import time
from collections import Counter
from datetime import date
from functools import partial
from zoneinfo import ZoneInfo

from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.processes import manage
from benchmarks.workloads import books
from commerce.facts import ledger
from commerce.facts.dating import Period
from commerce.models import Difference, Reconciliation
from sweeps.db import scope
from sweeps.models import SweepException

MAY = Period(date(2026, 5, 1), date(2026, 5, 31), ZoneInfo("UTC"))


def _compare(count: int, all_wrong: bool, database: Database) -> Figures:
    """In a process of its own, for its peak memory."""
    code = (
        "import time; from benchmarks.workloads import books; began = time.perf_counter(); "
        f"books.compare({count}, all_wrong={all_wrong}); print(time.perf_counter() - began)"
    )
    done = manage(database.env(), "shell", "--no-imports", "--command", code)
    with scope.all_workspaces():
        report = Reconciliation.objects.get()
        told = SweepException.objects.open().filter(kind=Difference.EXCEPTION).count()
    found = Counter({outcome: report.count(outcome) for outcome in report.totals})
    require(found == books.expected(count, all_wrong=all_wrong), f"It found {found}.")
    require(told == report.differences, "Not every difference has an exception.")
    return {"s": float(done.output), "MB": done.megabytes}


@row("reconcile", "Compare an export of 100,000 payments, and one of a tenth as many")
def reconcile(bench: Bench) -> None:
    small = bench.sized(10_000 // books.ONE_IN) * books.ONE_IN
    data = {count: bench.database(partial(books.seed, count)) for count in (small, 10 * small)}
    for name, all_wrong in (("a few differ", False), ("all differ", True)):
        tenth, whole = bench.interleave(
            {
                f"{name}, {count:,}": (database, partial(_compare, count, all_wrong))
                for count, database in data.items()
            }
        ).values()
        bench.at_most(f"{name}: time for ten times as many", whole["s"] / tenth["s"], 12)
        bench.at_most(f"{name}: memory for ten times as many", whole["MB"] / tenth["MB"], 1.2)


def _read_the_figures(database: Database) -> Figures:
    began = time.perf_counter()
    with scope.for_request([1]):
        totals = {name: each.totals(1, MAY)["USD"] for name, each in ledger.FIGURES.items()}
        added = time.perf_counter()
        pages = {name: each.page(1, MAY, "USD", None, 50) for name, each in ledger.FIGURES.items()}
    require(totals["taken"].amount and pages["refunded"], "The month is empty.")
    return {"ms totals": 1000 * (added - began), "ms rows": 1000 * (time.perf_counter() - added)}


@row("money", "A month of 20,000 payments among 1,000,000, and among 25,000")
def money(bench: Bench) -> None:
    counts = (bench.sized(25_000, least=20), bench.sized(1_000_000, least=40))
    trials = {f"{n:,}": (bench.database(partial(books.seed, n)), _read_the_figures) for n in counts}
    few, many = bench.interleave(trials, copy=False).values()
    for unit in few:
        bench.at_most(f"{unit[3:]}: time among forty times as many", many[unit] / few[unit], 2)
