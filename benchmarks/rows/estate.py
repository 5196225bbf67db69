"""An installation against itself at 1% of the size: idle, and then in trouble."""

import logging
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus

from django.utils import timezone

from benchmarks.estate import Estate, build, disturb, pages
from benchmarks.estate.history import FULL_SIZE
from benchmarks.estate.loading import LARGE, SMALLEST
from benchmarks.estate.offices import MEMBER, SUPERUSER
from benchmarks.estate.trials import Visitor, idle_run
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from sweeps.models import Workspace
from tests.support.postgres import OWNER

Sites = Mapping[Estate, Database]  # The small one first.

PEOPLE = {"superuser": SUPERUSER, "member": MEMBER}
LIMIT = 2


@row("estate", "1,000,000 records, 2,000 workspaces and 90 days of runs, against 1% of that")
def against_a_hundredth(bench: Bench) -> None:
    logging.getLogger("django.request").setLevel(logging.ERROR)  # Each button refuses a GET.
    now, full = timezone.now(), bench.sized(FULL_SIZE, least=2 * SMALLEST)
    estates = [Estate(max(full // 100, SMALLEST), now), Estate(full, now)]
    sites = {each: bench.database(partial(build, each)) for each in estates}

    _idle(bench, sites)
    _page(bench, sites, "nothing wrong: overview", dict.fromkeys(sites, "/"))
    _page(bench, sites, "nothing wrong: orders", dict.fromkeys(sites, "/orders/"))

    found = {}
    for estate, database in sites.items():
        with database.seeding():
            disturb(estate)
            found[estate] = pages.addresses()
    for name in found[estates[0]]:
        _page(bench, sites, name, {estate: found[estate][name] for estate in sites})

    for database in sites.values():
        with database.connected(OWNER):
            Workspace.objects.filter(pk=LARGE).update(observing=True)
    going_live = {estate: found[estate]["setup:go_live"] for estate in sites}
    _page(bench, sites, "setup:go_live, observing", going_live)


def _idle(bench: Bench, sites: Sites) -> None:
    def trial(estate: Estate, database: Database) -> Figures:
        idle_run(estate)  # A runner's connection is not a new one either.
        return {"ms": 1000 * idle_run(estate)}

    trials = {f"idle run, {e.records:,}": (db, partial(trial, e)) for e, db in sites.items()}
    small, large = bench.interleave(trials, copy=False).values()
    bench.at_most("idle run", large["ms"] / small["ms"], LIMIT)


def _page(bench: Bench, sites: Sites, name: str, addresses: Mapping[Estate, str]) -> None:
    def trial(visitor: Visitor, address: str, database: Database) -> Figures:
        visitor.fetch(address)
        return {"ms": 1000 * visitor.fetch(address)[1]}

    for person, username in PEOPLE.items():
        trials, statuses = {}, set()
        for estate, database in sites.items():
            with database.connected():
                visitor = Visitor(estate, username)
                statuses.add(status := visitor.fetch(addresses[estate])[0])
            if status == HTTPStatus.METHOD_NOT_ALLOWED:
                return
            label = f"{name} as {person}" + f" ({status})" * (status != HTTPStatus.OK)
            trials[f"{label}, {estate.records:,}"] = (
                database,
                partial(trial, visitor, addresses[estate]),
            )
        require(len(statuses) == 1, f"{name} answers differently by size: {statuses}.")
        small, large = (each["ms"] for each in bench.interleave(trials, copy=False).values())
        bench.at_most(f"{label}, {small:,.0f} and {large:,.0f} ms", large / small, LIMIT)
