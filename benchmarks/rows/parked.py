"""Records that wait for a person must not slow the runs that pass them by."""

import time
from datetime import timedelta
from functools import partial

from django.db.models import Model

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.profile import profiled
from benchmarks.frame.seeding import NOW, YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads import carts, recovery
from benchmarks.workloads.recovery import LOOKING_UP, WORKSPACES
from benchmarks.workloads.slow_service import SlowService, use_services
from commerce.models import Cart, Hold, Payment
from sweeps.declare.passes import pass_named
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Backoff, Cause, Event, Run, Severity, SweepException
from tests.support.servers.postgres import OWNER

IDLE, CARTS, PAYMENTS = "nothing parked", "parked carts", "parked payments"
WHY = "It cannot be repaired."


def _park(model: type[Model], count: int, pass_name: str) -> None:
    """Park the model's first records, each with its open exception."""
    home = Sql(f"i % {WORKSPACES} + 1")
    record = {"workspace": home, "pass_name": pass_name, "record_id": Sql("i + 1")}
    failed = {"kind": SweepException.RECORD_FAILED, "severity": Severity.ERROR}
    each = Sql(f"({count} + {WORKSPACES} - 1 - i) / {WORKSPACES}")
    fill(Backoff, count, **record, next_try_at=None, failures=5, why=WHY)
    fill(
        Cause,
        WORKSPACES,
        **failed,
        workspace=home,
        pass_name=pass_name,
        fingerprint="parked",
        pattern=WHY,
        open_count=each,
        total=each,
        first_seen_at=YESTERDAY,
        last_seen_at=YESTERDAY,
    )
    fill(
        SweepException,
        count,
        **record,
        **failed,
        record_type=model._meta.label_lower,
        record_ref=Sql(f"'{model._meta.model_name}-' || i"),
        cause=home,
        message=WHY,
        opened_at=YESTERDAY,
        last_seen_at=YESTERDAY,
    )


def _seed_carts(count: int) -> None:
    carts.seed(Backlog(count, WORKSPACES, one_in=1))
    Hold.objects.update(expires_at=NOW + timedelta(days=2))  # Or another pass would expire them.
    _park(Cart, count, carts.WORKLOAD.pass_name)


def _seed_payments(count: int) -> None:
    recovery.fill_uncertain_payments(count, WORKSPACES)
    _park(Payment, count, LOOKING_UP)


def _time_a_run(services: dict[str, str], data: Database) -> float:
    use_services(services)
    plan = Plan(pass_named(LOOKING_UP).sweep)
    with data.connected():
        runs.run(plan)  # A worker compiles its statements only once.
        began = time.perf_counter()
        with profiled():
            runs.run(plan)
        return time.perf_counter() - began


def _trial(parked: int, data: Database) -> Figures:
    with SlowService() as service, processes.forked() as runner:
        timing = runner.submit(_time_a_run, service.environment, data)
        with service.serving():
            seconds = timing.result()
    with data.connected(OWNER):
        is_idle = not (service.calls or Event.objects.exists())
        require(is_idle and not Run.objects.exclude(status=Run.Status.OK), "A run was not idle.")
        left = Backoff.objects.filter(next_try_at=None), SweepException.objects.open()
        require(all(rows.count() == parked for rows in left), "The parked records changed.")
    return {"s": seconds}


@row("parked", "An idle run of the checkout sweep, past 60,000 parked carts or payments")
def past_parked_records(bench: Bench) -> None:
    count = bench.sized(60_000, least=WORKSPACES)
    median = bench.interleave(
        {
            IDLE: (bench.database(partial(fill_workspaces, WORKSPACES)), partial(_trial, 0)),
            CARTS: (bench.database(partial(_seed_carts, count)), partial(_trial, count)),
            PAYMENTS: (bench.database(partial(_seed_payments, count)), partial(_trial, count)),
        }
    )
    for name in (CARTS, PAYMENTS):
        bench.at_most(f"time added by {name}", median[name]["s"] - median[IDLE]["s"], 0.2, "s")
