"""A scrape of `/metrics` on an installation in trouble, against one of 1% of its size."""

import time
from functools import partial
from http import HTTPStatus

from django.utils import timezone

from benchmarks.estate import Estate, build, disturb
from benchmarks.estate.history import FULL_SIZE
from benchmarks.estate.loading import SMALLEST
from benchmarks.estate.offices import SUPERUSER
from benchmarks.estate.trials import Visitor
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from sweeps.models import PassBacklog
from sweeps.monitoring import backlogs

SCRAPE_TIMEOUT = 10  # Prometheus's default.


@row("metrics", "A scrape of 1,000,000 records with 100,000 exceptions, against 1% of that")
def against_a_hundredth(bench: Bench) -> None:
    now, full = timezone.now(), bench.sized(FULL_SIZE, least=2 * SMALLEST)
    trials = {}
    for estate in (Estate(max(full // 100, SMALLEST), now), Estate(full, now)):
        database = bench.database(partial(build, estate))
        with database.seeding():
            disturb(estate)
        trials[f"{estate.records:,} records"] = (database, partial(_scrape, estate))
    small, large = bench.interleave(trials, copy=False).values()
    bench.at_most("a scrape", large["ms"] / small["ms"], 2)
    alone, alone_small = large["ms with no runner"], small["ms with no runner"]
    bench.at_most("a scrape with no runner", alone / 1000, SCRAPE_TIMEOUT, "s")
    bench.notes.append(f"With no runner, a scrape takes {alone / alone_small:.1f}x as long.")


def _scrape(estate: Estate, database: Database) -> Figures:
    visitor = Visitor(estate, SUPERUSER)
    visitor.client.logout()

    def milliseconds() -> float:
        visitor.fetch("/metrics")  # A web worker's connection is not a new one.
        status, seconds = visitor.fetch("/metrics")
        require(status == HTTPStatus.OK, f"/metrics answered {status}.")
        return 1000 * seconds

    PassBacklog.objects.all().delete()
    alone, began = milliseconds(), time.perf_counter()
    backlogs.store(estate.now)
    counting = 1000 * (time.perf_counter() - began)
    require(PassBacklog.objects.filter(stranded__gt=0).exists(), "Nothing was counted.")
    return {"ms": milliseconds(), "ms with no runner": alone, "ms for the runner": counting}
