"""After an outage, every order needs a lookup and a delivery from a slow service."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.profile import profiled
from benchmarks.workloads import recovery, recovery_batches
from benchmarks.workloads.bare_caller import BareCaller
from benchmarks.workloads.contest import PRODUCT, require_the_same
from benchmarks.workloads.recovery import AT_ONCE, SWEEPS, WORKSPACES
from benchmarks.workloads.slow_service import DELIVER, LOOK_UP, SlowService, use_services
from commerce.models import Order
from sweeps.declare.passes import catalog
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import Run
from tests.support.servers.postgres import APPLICATION, OWNER

BARE, BATCHES = "bare caller", "hand-written batches"
USUAL, TENFOLD = "the backlog", "ten times the backlog"
SPEED = "orders/s"

Recover = Callable[[str, int], None]  # Takes the service's address and the number of orders.


def _product(url: str, count: int) -> None:
    sweeps = {sweep.name: sweep for sweep in catalog}
    for name in SWEEPS:
        with profiled():
            runs.run(Plan(sweeps[name], drain=True))


def _bare(url: str, count: int) -> None:
    body = {"ref": "payment", "amount": "40.00", "currency": "USD"}
    with BareCaller(url, AT_ONCE) as caller:
        for call in [caller.post(path, body) for path in [LOOK_UP] * count + [DELIVER] * count]:
            call.result()


def _batches(url: str, count: int) -> None:
    recovery_batches.recover(url)


CONTENDERS: dict[str, Recover] = {PRODUCT: _product, BARE: _bare, BATCHES: _batches}


def _timed(name: str, url: str, services: dict[str, str], data: Database, count: int) -> Figures:
    use_services(services)
    # The baselines are spared row-level security.
    with data.connected(APPLICATION if name == PRODUCT else OWNER):
        began, busy = time.perf_counter(), time.process_time()
        CONTENDERS[name](url, count)
        seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - busy
    return {"s": seconds, SPEED: count / seconds, "orders per CPU-second": count / cpu_seconds}


def _require_recovered(service: SlowService) -> None:
    unfinished = Order.objects.exclude(status=Order.Status.FULFILLED)
    require(not unfinished.exists(), "Some orders were not fulfilled.")
    keys = list(Order.objects.values_list("fulfillment_key", flat=True))
    expected = Counter([(LOOK_UP, "")] * len(keys) + [(DELIVER, key) for key in keys])
    made = Counter((call.path, call.key) for call in service.calls)
    require(made == expected, "It was not one lookup and one delivery for each order.")
    require(service.most_at_once <= AT_ONCE, f"More than {AT_ONCE} calls were made at once.")


def _contest(bench: Bench, *baselines: str) -> dict[str, Figures]:
    count = bench.sized(2_000, least=WORKSPACES)
    states: dict[str, dict[str, Counter[str]]] = {}

    def trial(name: str, data: Database) -> Figures:
        with SlowService() as service, processes.forked() as caller:
            work = caller.submit(_timed, name, service.url, service.environment, data, count)
            with service.serving():
                figures = work.result()
        if name != BARE:
            with data.connected(OWNER):
                _require_recovered(service)
                states[name] = recovery.state()
            first = next(iter(states))
            require_the_same(first, states[first], name, states[name])
        return figures

    data = bench.database(partial(recovery.seed, count))
    return bench.interleave({name: (data, partial(trial, name)) for name in (PRODUCT, *baselines)})


@row("recovery", "Look up and deliver 2,000 orders in 8 workspaces: 100 ms a call, 64 at once")
def on_postgresql(bench: Bench) -> None:
    median = _contest(bench, BARE, BATCHES)
    bench.at_most(f"time against the {BARE}", median[PRODUCT]["s"] / median[BARE]["s"], 2)
    ratio = median[BATCHES]["s"] / median[BARE]["s"]
    bench.notes.append(f"The {BATCHES} took {ratio:.2f} times as long as the {BARE}.")


@row("recovery-sqlite", "The same recovery on SQLite", sqlite=True)
def on_sqlite(bench: Bench) -> None:
    median = _contest(bench, BARE)
    bench.at_most(f"time against the {BARE}", median[PRODUCT]["s"] / median[BARE]["s"], 2)


def _by_command(data: Database) -> Figures:
    with SlowService() as service, service.serving():
        command = processes.manage(data.env() | service.environment, "sweep", *SWEEPS, "--drain")
    with data.connected(OWNER):
        _require_recovered(service)
        # The runs' own time, since starting Python would flatter the ratio.
        spans = list(Run.objects.values_list("started_at", "finished_at"))
    seconds = sum((ended - began).total_seconds() for began, ended in spans if ended)
    return {"s": seconds, "MB": command.megabytes}


@row("recovery-backlog", "Ten times the backlog: a recovery of 600 orders, and of 6,000")
def ten_times(bench: Bench) -> None:
    count = bench.sized(600)
    median = bench.interleave(
        {
            USUAL: (bench.database(partial(recovery.seed, count)), _by_command),
            TENFOLD: (bench.database(partial(recovery.seed, 10 * count)), _by_command),
        }
    )
    usual, tenfold = median[USUAL], median[TENFOLD]
    bench.at_most("time", tenfold["s"] / usual["s"], 12)
    bench.at_most("growth of peak memory", tenfold["MB"] / usual["MB"], 1.2)
