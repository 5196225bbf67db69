"""A remote pass against a slow service: many calls at once, few at once, and throttled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from django.db.models import Model

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads import orders, recovery
from benchmarks.workloads.contest import PRODUCT, drain
from benchmarks.workloads.slow_service import SECONDS, SlowService, use_services
from commerce.models import Hold, Payment, Stock
from sweeps.db.encryption import Secret
from sweeps.journal import outbox
from sweeps.models import Endpoint, Event, PassSetting, Webhook
from tests.support.servers.postgres import OWNER

NARROW, THROTTLED = "few at once", "throttled"
CONCURRENCY = 16
RECORDS = 1_500  # Enough that a drain's start and end count for little.
FEW, RATE = 3, 20  # Low enough to bind.
SPEED, AT_ONCE, PER_SECOND = "records/s", "calls at once", "calls in a second"
WORKSPACES, ENDPOINTS = 5, 20


@dataclass(frozen=True)
class Asking:
    pass_name: str
    seed: Callable[[int], None]
    model: type[Model]
    settled: Mapping[str, str]  # What each record must have become.


def _seed_payments(count: int) -> None:
    recovery.fill_uncertain_payments(count, WORKSPACES)


def _seed_leases(count: int) -> None:
    orders.fill_orders(Backlog((count + 1) // 2, WORKSPACES), None, lease=Hold.Lease.PENDING)
    Stock.objects.update(supplier="wholesaler")


def _seed_webhooks(count: int) -> None:
    """An endpoint for each workspace, since one endpoint's webhooks go singly."""
    shops = min(count, ENDPOINTS)
    home, secret = fill_workspaces(shops), Secret.of(f"whsec_{'A' * 44}")
    fill(Endpoint, shops, workspace=home, url=Secret.of(""), secret=secret, created_at=YESTERDAY)
    about = {"record_type": "commerce.cart", "record_id": Sql("i"), "record_ref": Sql("i")}
    fill(Event, count, workspace=home, kind="cart.abandoned", at=YESTERDAY, **about)
    fill(Webhook, count, workspace=home, endpoint=home, event=Sql("i + 1"), send_at=YESTERDAY)


def _drain_against(services: dict[str, str], database: Database, pass_name: str) -> float:
    use_services(services)
    with database.connected():
        return drain(pass_name)


def _trial(asking: Asking, database: Database, **tuning: int) -> Figures:
    PassSetting.objects.update_or_create(name=asking.pass_name, defaults=tuning)
    with database.connected(OWNER), SlowService() as service, processes.forked() as runner:
        Endpoint.objects.update(url=Secret.of(f"{service.url}/webhooks"))
        draining = runner.submit(_drain_against, service.environment, database, asking.pass_name)
        with service.serving():
            seconds = draining.result()
        records = asking.model._default_manager
        require(not records.exclude(**asking.settled).exists(), "Some records were not settled.")
        require(len(service.calls) == records.count(), "It was not one call for each record.")
    return {
        SPEED: len(service.calls) / seconds,
        AT_ONCE: service.most_at_once,
        PER_SECOND: service.most_in_a_second,
    }


def _measure(bench: Bench, asking: Asking) -> None:
    def backlog(full: int) -> Database:
        return bench.database(partial(asking.seed, bench.sized(full, least=2)))

    median = bench.interleave(
        {
            PRODUCT: (backlog(RECORDS), partial(_trial, asking, concurrency=CONCURRENCY)),
            NARROW: (backlog(40), partial(_trial, asking, concurrency=FEW)),
            THROTTLED: (backlog(60), partial(_trial, asking, rate=RATE)),
        }
    )
    share = 100 * median[PRODUCT][SPEED] / (CONCURRENCY / SECONDS)
    bench.at_least(f"share of what a concurrency of {CONCURRENCY} allows", share, 80, "%")
    most = max(bench.figures[NARROW][AT_ONCE])
    bench.at_most(f"most at once at a concurrency of {FEW}", most, FEW, "calls")
    # A call that is slow on its way can arrive in the next second.
    busiest = max(bench.figures[THROTTLED][PER_SECOND])
    bench.at_most(f"busiest second at a rate of {RATE}", busiest, RATE + 1, "calls")


@row("remote-webhooks", "Send 1,500 webhooks to 20 endpoints that take 100 ms")
def webhooks(bench: Bench) -> None:
    delivered = {"status": Webhook.Status.DELIVERED}
    _measure(bench, Asking(outbox.PASS, _seed_webhooks, Webhook, delivered))


@row("remote-payments", "Look up 1,500 uncertain payments at a service that takes 100 ms")
def payments(bench: Bench) -> None:
    succeeded = {"status": Payment.Status.SUCCEEDED}
    _measure(bench, Asking(recovery.LOOKING_UP, _seed_payments, Payment, succeeded))


@row("remote-leases", "Confirm 1,500 leases at a service that takes 100 ms")
def leases(bench: Bench) -> None:
    name = "checkout.confirm_placed_leases"
    _measure(bench, Asking(name, _seed_leases, Hold, {"lease": Hold.Lease.CONFIRMED}))
