"""The benchmark runs at a small size, and notices wrong work. Nothing here judges a time."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.frame.bench import ROWS, Bench, Invalid
from benchmarks.frame.databases import SQLite
from benchmarks.frame.seeding import Backlog
from benchmarks.rows import carts, passes, recovery
from benchmarks.workloads import grants
from benchmarks.workloads.contest import LOOP, Contest
from commerce.models import Grant
from tests.support.servers import postgres

pytestmark = pytest.mark.sqlite  # The benchmark brings its own PostgreSQL.

BY_COMMAND = ["carts", "poison", "backlog", "checkout"]
BY_COMMAND += ["remote-webhooks", "remote-payments", "remote-leases"]
BY_COMMAND += ["recovery", "recovery-backlog", "parked"]
BY_COMMAND += ["source-scan", "source-memory", "source-repair"]


@pytest.fixture
def bench(settings, opens_the_sqlite_file):
    """On copies of the test's own database, which spares starting a process and migrating."""
    with ExitStack() as stack:
        yield Bench(SQLite(Path(settings.HOME)), scale=0.001, rounds=1, stack=stack)


@pytest.mark.skipif(not postgres.binaries(), reason="Needs initdb.")
def test_rows_are_measured_and_kept_beside_earlier_results(tmp_path):
    output = tmp_path / "results.json"
    output.write_text('{"earlier": {"title": "Kept"}}')
    options = ["--scale", "0.001", "--rounds", "1", "--profile", "--output", output]
    command = [sys.executable, "-m", "benchmarks", *BY_COMMAND, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    results = json.loads(output.read_text())
    assert (results.pop("earlier"), list(results)) == ({"title": "Kept"}, BY_COMMAND)
    assert " UPDATE commerce_hold\n" in done.stdout
    contenders = ["product", "hand-written SQL", "ORM loop", "task per record"]
    assert list(results["carts"]["figures"]) == contenders
    assert list(results["recovery"]["figures"]) == [
        "product",
        "bare caller",
        "hand-written batches",
    ]
    for name, result in results.items():
        assert all([result["targets"], result["hardware"], f"| `{name}` |" in done.stdout]), name


@pytest.mark.parametrize(
    "row",
    [row for row in ROWS.values() if row.measure.__module__ == passes.__name__]
    + [row for row in ROWS.values() if row.measure in (carts.on_sqlite, carts.in_many_workspaces)],
    ids=lambda row: row.name,
)
def test_the_orm_loop_leaves_the_same_end_state_as_the_pass(row, bench):
    row.measure(bench)
    assert list(bench.figures) == ["product", LOOP]


def test_a_recovery_is_measured_on_sqlite_too(bench):
    recovery.on_sqlite(bench)
    assert list(bench.figures) == ["product", "bare caller"]


def test_a_recovery_that_delivers_nothing_voids_its_row(bench, monkeypatch):
    monkeypatch.setattr(recovery, "SWEEPS", ["checkout"])
    with pytest.raises(Invalid, match="not fulfilled"):
        recovery.on_sqlite(bench)


def forget_the_event(grant, now):
    Grant.objects.filter(pk=grant.pk).update(status="expired")


def touch_a_bystander(grant, now):
    grants.expire(grant, now)
    Grant.objects.filter(valid_until__gt=now).update(holder="")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda grant, now: None, "left other records due"),
        (forget_the_event, "In events, product left"),
        (touch_a_bystander, "In grants, product left"),
    ],
)
def test_a_baseline_that_leaves_another_end_state_voids_its_row(change, complaint, bench):
    data = bench.database(lambda: grants.seed(Backlog(20, workspaces=1)))
    with pytest.raises(Invalid, match=complaint):
        Contest(bench, replace(grants.WORKLOAD, change=change), data).speeds(LOOP)
