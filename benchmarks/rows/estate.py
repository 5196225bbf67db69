"""An installation against itself at 1% of the size: idle, and then in trouble."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import product
from operator import attrgetter
from statistics import median

from django.utils import timezone

from benchmarks.estate import Estate, build, disturb, pages
from benchmarks.estate.history import FULL_SIZE
from benchmarks.estate.loading import LARGE, SMALLEST
from benchmarks.estate.offices import MEMBER, SUPERUSER
from benchmarks.estate.trials import Visitor, idle_run
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from sweeps.models import Workspace
from sweeps.monitoring import backlogs
from tests.support.servers.postgres import OWNER

Sites = Mapping[Estate, Database]  # The small one first.
Addresses = Mapping[str, Sequence[str]]  # By name, a page's address on each site.

PEOPLE = {"superuser": SUPERUSER, "member": MEMBER}
LIMIT = 2


@dataclass(frozen=True)
class Timing:
    page: str
    small: float  # Median milliseconds.
    large: float

    def __str__(self) -> str:
        return f"{self.page}, {self.small:,.0f} and {self.large:,.0f} ms"

    @property
    def ratio(self) -> float:
        return self.large / self.small


@row("estate", "1,000,000 records, 2,000 workspaces and 90 days of runs, against 1% of that")
def against_a_hundredth(bench: Bench) -> None:
    logging.getLogger("django.request").setLevel(logging.ERROR)  # Each button refuses a GET.
    now, full = timezone.now(), bench.sized(FULL_SIZE, least=2 * SMALLEST)
    estates = [Estate(max(full // 100, SMALLEST), now), Estate(full, now)]
    sites = {each: bench.database(partial(build, each)) for each in estates}

    _idle(bench, sites)
    calm = {"nothing wrong: overview": ["/"] * 2, "nothing wrong: orders": ["/orders/"] * 2}
    timings = list(_tour(bench, sites, calm))

    found = defaultdict(list)
    for estate, database in sites.items():
        with database.seeding():
            disturb(estate)
            backlogs.store(estate.now)  # As the runner does each minute.
            for name, address in pages.addresses().items():
                found[name].append(address)
    timings += _tour(bench, sites, found)

    for database in sites.values():
        with database.connected(OWNER):
            Workspace.objects.filter(pk=LARGE).update(observing=True)
    timings += _tour(bench, sites, {"setup:go_live, observing": found["setup:go_live"]})
    _judge(bench, timings)


def _idle(bench: Bench, sites: Sites) -> None:
    def trial(estate: Estate, database: Database) -> Figures:
        idle_run(estate)  # A runner's connection is not a new one either.
        return {"ms": 1000 * idle_run(estate)}

    trials = {f"idle run, {e.records:,}": (db, partial(trial, e)) for e, db in sites.items()}
    small, large = bench.interleave(trials, copy=False).values()
    bench.at_most("idle run", large["ms"] / small["ms"], LIMIT)


def _tour(bench: Bench, sites: Sites, addresses: Addresses) -> Iterator[Timing]:
    """Time each page for each person. The sizes take turns, so that noise falls on both."""
    with ExitStack() as stack:
        people = defaultdict(list)
        for estate, database in sites.items():
            stack.enter_context(database.connected())
            for person, username in PEOPLE.items():
                people[person].append(Visitor(estate, username))
        for (name, pair), (person, visitors) in product(addresses.items(), people.items()):
            visits = [partial(v.fetch, address) for v, address in zip(visitors, pair, strict=True)]
            status, other = (visit()[0] for visit in visits)  # This also warms them up.
            require(status == other, f"{name} answers {status} or {other}, by size.")
            if status != HTTPStatus.OK:  # A refusal or a redirect is quick at any size.
                continue
            rounds = [[1000 * visit()[1] for visit in visits] for _ in range(bench.rounds)]
            small, large = map(median, zip(*rounds, strict=True))
            timing = Timing(f"{name} as {person}", small, large)
            print(f"  {timing.ratio:.2f}x {timing}", flush=True)
            yield timing


def _judge(bench: Bench, timings: list[Timing]) -> None:
    """There are too many to keep a figure for each, so only the misses are named."""
    worst_first = sorted(timings, key=attrgetter("ratio"), reverse=True)
    misses = [each for each in worst_first if each.ratio > LIMIT]
    within = len(timings) - len(misses)
    bench.at_least(f"pages within {LIMIT}x, for each person", within, len(timings), "pages")
    bench.at_most("the median page", median(each.ratio for each in timings), LIMIT)
    bench.at_most(f"the worst page: {worst_first[0]}", worst_first[0].ratio, LIMIT)
    for each in misses[1:]:
        bench.at_most(str(each), each.ratio, LIMIT)
