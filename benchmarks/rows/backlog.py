"""Time grows no faster than the backlog, and memory does not grow with it."""

from django.utils import timezone

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.seeding import Backlog
from benchmarks.workloads import carts
from sweeps.models import Run
from tests.support.servers.postgres import OWNER

USUAL, TENFOLD = "a tenth due", "all due"


def _drain(database: Database) -> Figures:
    command = processes.manage(database.env(), "sweep", carts.WORKLOAD.pass_name, "--drain")
    with database.connected(OWNER):
        require(not carts.due(timezone.now()).exists(), "The drain left carts due.")
    run = Run.objects.get()  # Its own time, since starting Python would flatter the ratio.
    assert run.finished_at
    return {"s": (run.finished_at - run.started_at).total_seconds(), "MB": command.megabytes}


@row("backlog", "Ten times the backlog: 200,000 carts, of which a tenth are due, or all")
def ten_times(bench: Bench) -> None:
    def due(one_in: int) -> Database:
        backlog = Backlog(bench.sized(200_000, least=100), bench.sized(50), one_in)
        return bench.database(lambda: carts.seed(backlog))

    median = bench.interleave({USUAL: (due(10), _drain), TENFOLD: (due(1), _drain)})
    usual, tenfold = median[USUAL], median[TENFOLD]
    bench.at_most("time", tenfold["s"] / usual["s"], 12)
    bench.at_most("growth of peak memory", tenfold["MB"] / usual["MB"], 1.2)
    bench.at_most("peak memory", tenfold["MB"], 150, "MB")
