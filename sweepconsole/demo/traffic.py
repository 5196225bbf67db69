"""Feeds the demo through the real importer, and breaks a few records for real."""

import logging
import random
from datetime import datetime, timedelta

from django.db import Error, transaction
from django.utils import timezone

from commerce.models import Stock
from sweepconsole.demo import money_incidents
from sweepconsole.demo.office import Office
from sweepconsole.demo.shops import SHOPS, Storefront
from sweepconsole.demo.staging import load
from sweepconsole.sandbox.server import Sandbox
from sweeps import Context
from sweeps.db.retries import Blameless
from sweeps.models import Workspace
from sweeps.problems import Problem
from sweeps.runner.processes import Every
from sweeps.webhooks import endpoints

logger = logging.getLogger(__name__)


class Traffic:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.dice = random.Random()
        self.storefronts = [Storefront(shop, self.dice, sandbox.books.pay) for shop in SHOPS]
        self.offices = [Office(shop, self.dice) for shop in SHOPS if not shop.observing]
        self.visiting, self.asking, self.restocking = Every(3), Every(30), Every(3600)

    @transaction.atomic
    def open_shops(self) -> None:
        if not Workspace.objects.filter(slug=SHOPS[0].slug).exists():
            self._seed()
        money_incidents.stage_once(Context(timezone.now()))
        self._listen()

    def _listen(self) -> None:
        """The first shop's webhooks go to the sandbox, which has a new port at each start."""
        shop, context = Workspace.objects.get(slug=SHOPS[0].slug), Context(timezone.now())
        url, kinds = f"{self.sandbox.url}/webhooks?demo", ["order.fulfilled", "order.voided"]
        if endpoint := shop.endpoints.filter(url__endswith="/webhooks?demo").first():
            endpoints.change(endpoint, url, endpoint.kinds.split(), context)
        else:
            endpoints.add(shop, url, kinds, context)

    def _seed(self) -> None:
        """The catalogs, three hours that nobody swept, and the faults."""
        now = timezone.now()
        for front in self.storefronts:
            visits = 8 if front.shop.observing else 90
            past = sorted(now - timedelta(minutes=self.dice.uniform(0, 180)) for _ in range(visits))
            load([front.workspace(), *front.delivery(), *map(front.visit, past)])
            if front.shop.rare:
                self._go_wrong(front, now - timedelta(minutes=45))
        for office in self.offices:
            load([*office.setup(), *office.backlog(now)])
            office.employ()

    def tick(self) -> None:
        open_for_business = [each for each in self.storefronts if not each.shop.observing]
        try:
            if self.restocking.due():
                load([record for front in open_for_business for record in front.delivery()])
            if self.visiting.due():
                load([self.dice.choice(open_for_business).visit(timezone.now())])
            if self.asking.due():
                load(self.dice.choice(self.offices).ask(timezone.now()))
        except (Problem, Error, Blameless) as error:
            logger.warning("A demo visitor gave up: %s", error)

    def stop(self) -> None:
        """There is nothing to stop: visitors arrive only on a tick."""

    def _go_wrong(self, front: Storefront, at: datetime) -> None:
        first, *others = ([{"sku": sku, "quantity": 3}] for sku in front.shop.rare)
        # The oldest, so that the first run gets to it.
        undeliverable = front.order(
            at - timedelta(hours=3),
            paid=1,
            basket=[{"sku": list(front.shop.prices)[1], "quantity": 1}],
        )
        refusal = "The carrier does not deliver to this address."
        self.sandbox.tell(
            fault="refuse", path="/fulfillment", order=undeliverable["ref"], times=1, body=refusal
        )
        load(
            [
                undeliverable,
                front.billed_order(at, account="declines"),
                front.cart(at, first),
                *(front.order(at, basket=basket) for basket in others),
                front.order(at, paid=0.4),  # It will be voided with money owed back.
            ]
        )
        # A warehouse script overwrites the counters, so these holds cannot be released.
        Stock.objects.filter(workspace__slug=front.shop.slug, sku__in=front.shop.rare).update(
            reserved=1
        )
