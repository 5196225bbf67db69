"""Simulate the shops' visitors through the real importer, and break a few records on purpose."""

import logging
import random
from datetime import datetime, timedelta

from django.db import Error, transaction
from django.utils import timezone

from commerce.models import Stock
from sweepconsole.demo import money_incidents, month
from sweepconsole.demo.office import Office
from sweepconsole.demo.shops import SHOPS, Storefront
from sweepconsole.demo.staging import load
from sweepconsole.sandbox.server import Sandbox
from sweeps import Context
from sweeps.db.retries import DatabaseUnavailable
from sweeps.models import Workspace
from sweeps.problems import Problem
from sweeps.runner.processes import Every
from sweeps.webhooks import endpoints

logger = logging.getLogger(__name__)


class Traffic:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.rng = random.Random()
        self.storefronts = [Storefront(shop, self.rng, sandbox.books.pay) for shop in SHOPS]
        self.offices = [Office(shop, self.rng) for shop in SHOPS if not shop.observing]
        self.visiting, self.asking, self.restocking = Every(3), Every(30), Every(3600)

    @transaction.atomic
    def open_shops(self) -> None:
        if not Workspace.objects.filter(slug=SHOPS[0].slug).exists():
            self._seed()
        month.seed_once(self.storefronts[0], timezone.now())
        money_incidents.stage_once(Context(timezone.now()))
        self._point_webhooks_at_sandbox()

    def _point_webhooks_at_sandbox(self) -> None:
        """The first shop's webhooks go to the sandbox, which has a new port at each start."""
        shop, context = Workspace.objects.get(slug=SHOPS[0].slug), Context(timezone.now())
        url, kinds = f"{self.sandbox.url}/webhooks?demo", ["order.fulfilled", "order.voided"]
        if endpoint := shop.endpoints.filter(url__endswith="/webhooks?demo").first():
            endpoints.change(endpoint, url, endpoint.kinds.split(), context)
        else:
            endpoints.add(shop, url, kinds, context)

    def _seed(self) -> None:
        """Create the shops, three hours of records that no sweep has seen, and a few incidents."""
        now = timezone.now()
        for storefront in self.storefronts:
            visits = 8 if storefront.shop.observing else 90
            past = sorted(now - timedelta(minutes=self.rng.uniform(0, 180)) for _ in range(visits))
            load([storefront.workspace(), *storefront.delivery(), *map(storefront.visit, past)])
            if storefront.shop.rare:
                self._seed_incidents(storefront, now - timedelta(minutes=45))
        for office in self.offices:
            load([*office.setup(), *office.initial_records(now)])
            office.create_staff()

    def tick(self) -> None:
        open_for_business = [each for each in self.storefronts if not each.shop.observing]
        try:
            if self.restocking.due():
                load([record for each in open_for_business for record in each.delivery()])
            if self.visiting.due():
                load([self.rng.choice(open_for_business).visit(timezone.now())])
            if self.asking.due():
                load(self.rng.choice(self.offices).ask(timezone.now()))
        except (Problem, Error, DatabaseUnavailable) as error:
            logger.warning("A demo visitor gave up: %s", error)

    def stop(self) -> None:
        """There is nothing to stop: visitors arrive only on a tick."""

    def _seed_incidents(self, storefront: Storefront, at: datetime) -> None:
        first, *others = ([{"sku": sku, "quantity": 3}] for sku in storefront.shop.rare)
        # The oldest order, so that the first run reaches it.
        basket = [{"sku": list(storefront.shop.prices)[1], "quantity": 1}]
        undeliverable = storefront.order(at - timedelta(hours=3), paid=1, basket=basket)
        refusal = "The carrier does not deliver to this address."
        if "fulfillment" not in storefront.shop.own_services:
            refusing = {"order": undeliverable["ref"], "times": 1, "body": refusal}
            self.sandbox.tell(fault="refuse", path="/fulfillment", **refusing)
        load(
            [
                undeliverable,
                storefront.billed_order(at, account="declines"),
                storefront.cart(at, first),
                *(storefront.order(at, basket=basket) for basket in others),
                storefront.order(at, paid=0.4),  # It will be voided with money owed back.
            ]
        )
        # A warehouse script overwrites the counters, so these holds cannot be released.
        stock = Stock.objects.filter(workspace__slug=storefront.shop.slug)
        stock.filter(sku__in=storefront.shop.rare).update(reserved=1)
