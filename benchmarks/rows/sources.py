"""Sweeping somebody else's database: scanning it, and repairing its rows by SQL."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.db import connection

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database, PostgreSQL
from benchmarks.frame.profile import profiled
from benchmarks.frame.seeding import fill_workspaces
from benchmarks.workloads import foreign_shop
from benchmarks.workloads.foreign_shop import AFTER, RULE
from sweepconsole.sources import names, passes
from sweepconsole.sources.models import Finding
from sweeps.declare.passes import find_sweep
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Event, PassSetting, Run, SweepException
from tests.support.servers.postgres import OWNER

SCAN, BY_HAND, REPORTED = "scan", "query and insert", "scan and report"
PRODUCT, LOOP = "product", "hand-written loop"


def _console(bench: Bench, verb: str = "report", **settings: object) -> Database:
    def seed() -> None:
        fill_workspaces(1)
        PassSetting.objects.create(name=names.of_pass(verb, RULE), **settings)

    return bench.database(seed)


def _observing(bench: Bench) -> Database:
    """An observing pass still scans, but opens no exception, and neither does the baseline."""
    return _console(bench, mode=PassSetting.Mode.OBSERVING)


def _rules(shop: PostgreSQL, mode: str = "report") -> Path:
    path = shop.home / "rules.toml"
    path.write_text(foreign_shop.RULES.format(url=foreign_shop.url_of(shop), mode=mode))
    return path


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _drain(rules: Path) -> float:
    passes.install(rules)
    sweep = find_sweep("shop")
    assert sweep
    with profiled():
        seconds = _timed(lambda: runs.run(Plan(sweep, drain=True)))
    require(not Run.objects.exclude(status=Run.Status.OK), "A run failed.")
    return seconds


def _require_found(shop: PostgreSQL, ours: Database, *, reported: bool) -> None:
    """Each due row has one finding with its values, and an exception only if it is `reported`."""
    with foreign_shop.connected(shop) as theirs:
        held = "SELECT id, sku, quantity, created_at FROM reservations WHERE status = 'held'"
        due = sorted((str(pk), *rest, at + AFTER) for pk, *rest, at in theirs.execute(held))
    with ours.connected(OWNER):
        found = sorted(
            (each.key, each.columns["sku"], each.columns["quantity"], each.due_at)
            for each in Finding.objects.iterator()
        )
        require(due and found == due, "The findings are not the rows that are due.")
        told = SweepException.objects.open().count()
        require(told == len(due) * reported, f"{told:,} exceptions are open.")


def _scan(shop: PostgreSQL, ours: Database) -> Figures:
    seconds = _drain(_rules(shop))
    _require_found(shop, ours, reported=False)
    return {"s": seconds}


def _scan_by_hand(shop: PostgreSQL, ours: Database) -> Figures:
    assert isinstance(ours, PostgreSQL)
    seconds = _timed(partial(foreign_shop.scan_by_hand, shop, ours))
    _require_found(shop, ours, reported=False)
    return {"s": seconds}


def _report_twice(shop: PostgreSQL, ours: Database) -> Figures:
    first = _drain(_rules(shop))
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_current_xact_id()::xid::text")
        [since] = cursor.fetchone()
    second = _drain(_rules(shop))
    _require_found(shop, ours, reported=True)
    # PostgreSQL stamps each row with the transactions that last wrote it and locked it.
    touched = "SELECT count(*) FROM {} WHERE least(age(xmin), age(xmax)) < age(%s::xid)"
    with ours.connected(OWNER), connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        written = sum(cursor.execute(touched.format(t), [since]).fetchone()[0] for t in tables)
    require(written, "Not even the second run's own record was counted.")
    return {"s": first, "s again": second, "rows written again": written}


@row("source-scan", "Find 10,000 of a foreign table's 1,000,000 rows, then find nothing new")
def scan(bench: Bench) -> None:
    rows = bench.sized(1_000_000, least=100)
    observing, reporting = _observing(bench), _console(bench)
    indexed = foreign_shop.make(bench, rows, 100)
    unindexed = foreign_shop.make(bench, rows, 100, is_indexed=False)
    for name, shop in (("indexed", indexed), ("no index", unindexed)):
        product, by_hand = bench.interleave(
            {
                f"{name}: {SCAN}": (observing, partial(_scan, shop)),
                f"{name}: {BY_HAND}": (observing, partial(_scan_by_hand, shop)),
            }
        ).values()
        bench.at_most(f"{name}: time against a {BY_HAND}", product["s"] / by_hand["s"], 5)
    twice = bench.interleave({REPORTED: (reporting, partial(_report_twice, indexed))})[REPORTED]
    bench.at_most("rows written when nothing is new", twice["rows written again"], 20, "rows")


def _peak(shop: PostgreSQL, ours: Database) -> Figures:
    env = ours.env() | {"SWEEPCONSOLE_RULES": str(_rules(shop))}
    done = processes.manage(env, "sweep", "shop", "--drain")
    _require_found(shop, ours, reported=False)
    return {"MB": done.megabytes, "s": done.seconds}


@row("source-memory", "Find 10,000 of 1,000,000 rows, and ten times as many")
def memory(bench: Bench) -> None:
    rows, ours = bench.sized(1_000_000, least=100), _observing(bench)
    few, many = bench.interleave(
        {
            f"{rows // one_in:,}": (ours, partial(_peak, foreign_shop.make(bench, rows, one_in)))
            for one_in in (100, 10)
        }
    ).values()
    bench.at_most("memory for ten times as many", many["MB"] / few["MB"], 1.2)


def _repair(name: str, original: PostgreSQL, due: int, ours: Database) -> Figures:
    with original.copy() as shop:
        if name == PRODUCT:
            seconds = _drain(_rules(shop, "automatic"))
        else:
            seconds = _timed(partial(foreign_shop.repair_by_hand, shop))
        with foreign_shop.connected(shop) as theirs:
            left = theirs.execute(
                "SELECT count(*), (SELECT count(*) FROM stock WHERE reserved <> 0)"
                " FROM reservations WHERE status = 'released'"
            ).fetchone()
    require(left == (due, 0), f"The {name} did not release each reservation once.")
    with ours.connected(OWNER):
        audited = Event.objects.filter(kind="finding.repaired").count()
    require(audited == due * (name == PRODUCT), "Not every repair has its event.")
    return {"s": seconds, "rows/s": due / seconds}


@row("source-repair", "Repair 5,000 of a foreign table's 100,000 rows, with two statements each")
def repair(bench: Bench) -> None:
    due = bench.sized(5_000)
    shop, ours = foreign_shop.make(bench, 20 * due, 20), _console(bench, "repair", brake_floor=due)
    trials = {name: (ours, partial(_repair, name, shop, due)) for name in (PRODUCT, LOOP)}
    median = bench.interleave(trials)
    bench.at_most("time against the loop", median[PRODUCT]["s"] / median[LOOP]["s"], 2)
