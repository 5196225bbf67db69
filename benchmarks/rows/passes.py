"""The other bulk passes, each against its ORM loop."""

from collections.abc import Callable

from benchmarks.frame.bench import Bench, row
from benchmarks.frame.seeding import Backlog
from benchmarks.workloads import generations, grants, items, orders, request_keys
from benchmarks.workloads.contest import LOOP, PRODUCT, Contest, Workload


def _declare(name: str, work: str, seed: Callable[[Backlog], None], workload: Workload) -> None:
    @row(name, f"{work}: 10,000 due among 100,000, in 25 workspaces")
    def measure(bench: Bench) -> None:
        backlog = Backlog(bench.sized(100_000, least=100), bench.sized(25))
        speed = Contest(bench, workload, bench.database(lambda: seed(backlog))).speeds(LOOP)
        bench.at_least("speed against the ORM loop", speed[PRODUCT] / speed[LOOP], 15)


_declare("voids", "Void unpaid orders", orders.seed, orders.WORKLOAD)
_declare("grants", "Expire grants", grants.seed, grants.WORKLOAD)
_declare("expiry", "Expire attention items", items.seed_expired, items.EXPIRING)
_declare("ranking", "Rank attention items", items.seed_overdue, items.RANKING)
_declare("reminders", "Plan two reminders an item", items.seed_overdue, items.PLANNING)
_declare("generations", "Fail generations", generations.seed_abandoned, generations.FAILING)
_declare("purge-generations", "Delete generations", generations.seed_old, generations.DELETING)
_declare("purge-keys", "Delete idempotency keys", request_keys.seed, request_keys.WORKLOAD)
