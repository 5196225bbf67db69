"""Abandoning expired carts, which is the work that keeps stock locked."""

import random

from django.utils import timezone

from benchmarks.frame.bench import Bench, row
from benchmarks.frame.seeding import Backlog
from benchmarks.workloads import carts
from benchmarks.workloads.contest import LOOP, PRODUCT, SQL, TASKS, Contest


def _contest(bench: Bench, poisoned: float = 0) -> Contest:
    """A smaller scale has fewer workspaces, so that the batches stay as they are."""
    poison: set[int] = set()

    def seed() -> None:
        carts.seed(Backlog(bench.sized(200_000, least=100), bench.sized(50)))
        if poisoned:
            due = list(carts.due(timezone.now()).values_list("pk", flat=True))
            poison.update(random.Random(0).sample(due, max(round(len(due) * poisoned), 1)))
            carts.poison(poison)

    return Contest(bench, carts.WORKLOAD, bench.database(seed), poison)


@row("carts", "20,000 due among 200,000 carts, two holds each, in 50 workspaces")
def on_postgresql(bench: Bench) -> None:
    speed = _contest(bench).speeds(SQL, LOOP, TASKS)
    bench.at_most("time against hand-written SQL", speed[SQL] / speed[PRODUCT], 1.7)
    bench.at_least("speed against the ORM loop", speed[PRODUCT] / speed[LOOP], 30)
    bench.at_least("speed against a task per record", speed[PRODUCT] / speed[TASKS], 30)


@row("carts-sqlite", "The same carts on SQLite", sqlite=True)
def on_sqlite(bench: Bench) -> None:
    speed = _contest(bench).speeds(LOOP)
    bench.at_least("speed against the ORM loop", speed[PRODUCT] / speed[LOOP], 15)


@row("poison", "The same carts, of which 1% cannot be abandoned")
def with_poison(bench: Bench) -> None:
    contest = _contest(bench, poisoned=0.01)
    speed = contest.speeds(LOOP)
    bench.notes.append(f"Exactly the {len(contest.poison):,} poisoned carts failed.")
    bench.at_least("speed against the ORM loop", speed[PRODUCT] / speed[LOOP], 4)


@row("workspaces", "2,000 workspaces with 5 due carts each")
def in_many_workspaces(bench: Bench) -> None:
    workspaces = bench.sized(2_000)
    data = bench.database(lambda: carts.seed(Backlog(50 * workspaces, workspaces), skus=10))
    speed = Contest(bench, carts.WORKLOAD, data).speeds(LOOP)
    bench.at_least("speed against the ORM loop", speed[PRODUCT] / speed[LOOP], 3)
