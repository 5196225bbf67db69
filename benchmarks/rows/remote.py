"""A remote pass against a slow service: many calls at once, one call at a time, and throttled."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.db.models import Model

from benchmarks.frame import processes
from benchmarks.frame.bench import Bench, Figures, require, row
from benchmarks.frame.databases import Database
from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads import orders
from benchmarks.workloads.contest import PRODUCT, drain
from benchmarks.workloads.slow_service import SlowService
from commerce.models import Hold, Payment, Stock
from sweepconsole import service_settings
from sweeps.journal import outbox
from sweeps.models import Endpoint, Event, PassSetting, Webhook
from tests.support.servers.postgres import OWNER

SINGLY, NARROW, THROTTLED = "one call at a time", "few at once", "throttled"
CONCURRENCY = 16  # The default of 8 could never be ten times as fast.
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
    orders.fill_orders(Backlog(count, WORKSPACES), pay_by=None)
    its = {"workspace": Sql(f"i % {WORKSPACES} + 1"), "order": Sql("i + 1")}
    ref = Sql("'payment-' || i")
    fill(Payment, count, **its, ref=ref, status="uncertain", amount=4000, at=YESTERDAY)


def _seed_leases(count: int) -> None:
    orders.fill_orders(Backlog((count + 1) // 2, WORKSPACES), None, lease=Hold.Lease.PENDING)
    Stock.objects.update(supplier="wholesaler")


def _seed_webhooks(count: int) -> None:
    """An endpoint for each workspace, since one endpoint's webhooks go singly."""
    shops = min(count, ENDPOINTS)
    home, secret = fill_workspaces(shops), f"whsec_{'A' * 44}"
    fill(Endpoint, shops, workspace=home, secret=secret, created_at=YESTERDAY)
    about = {"record_type": "commerce.cart", "record_id": Sql("i"), "record_ref": Sql("i")}
    fill(Event, count, workspace=home, kind="cart.abandoned", at=YESTERDAY, **about)
    fill(Webhook, count, workspace=home, endpoint=home, event=Sql("i + 1"), send_at=YESTERDAY)


def _drain_against(services: dict[str, str], database: Database, pass_name: str) -> float:
    os.environ.update(services)
    settings.COMMERCE_SERVICES = service_settings.services()
    settings.SWEEPS_WEBHOOK_ALLOWED_NETWORKS = ["127.0.0.1"]
    with database.connected():
        return drain(pass_name)


def _trial(asking: Asking, database: Database, **tuning: int) -> Figures:
    PassSetting.objects.update_or_create(name=asking.pass_name, defaults=tuning)
    with database.connected(OWNER), SlowService() as service, processes.forked() as runner:
        for shop, order, ref in Payment.objects.values_list("workspace__slug", "order__ref", "ref"):
            paid = {"workspace": shop, "order": order, "ref": ref}
            service.books.pay(paid | {"amount": "40.00", "currency": "USD"})
        Endpoint.objects.update(url=f"{service.url}/webhooks")
        draining = runner.submit(_drain_against, service.environment, database, asking.pass_name)
        service.start()
        try:
            seconds = draining.result()
        finally:
            service.stop()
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
            PRODUCT: (backlog(500), partial(_trial, asking, concurrency=CONCURRENCY)),
            SINGLY: (backlog(20), partial(_trial, asking, concurrency=1)),
            NARROW: (backlog(40), partial(_trial, asking, concurrency=FEW)),
            THROTTLED: (backlog(60), partial(_trial, asking, rate=RATE)),
        }
    )
    bench.at_least(f"speed against {SINGLY}", median[PRODUCT][SPEED] / median[SINGLY][SPEED], 10)
    most = max(bench.figures[NARROW][AT_ONCE])
    bench.at_most(f"most at once at a concurrency of {FEW}", most, FEW, "calls")
    # A call that is slow on its way can arrive in the next second.
    busiest = max(bench.figures[THROTTLED][PER_SECOND])
    bench.at_most(f"busiest second at a rate of {RATE}", busiest, RATE + 1, "calls")


@row("remote-webhooks", "Send 500 webhooks to 20 endpoints that take 100 ms")
def webhooks(bench: Bench) -> None:
    delivered = {"status": Webhook.Status.DELIVERED}
    _measure(bench, Asking(outbox.PASS, _seed_webhooks, Webhook, delivered))


@row("remote-payments", "Look up 500 uncertain payments at a service that takes 100 ms")
def payments(bench: Bench) -> None:
    name = "checkout.recover_uncertain_payments"
    _measure(bench, Asking(name, _seed_payments, Payment, {"status": Payment.Status.SUCCEEDED}))


@row("remote-leases", "Confirm 500 leases at a service that takes 100 ms")
def leases(bench: Bench) -> None:
    name = "checkout.confirm_placed_leases"
    _measure(bench, Asking(name, _seed_leases, Hold, {"lease": Hold.Lease.CONFIRMED}))
