"""Buyers arrive, an operator presses Run now, and a monitor asks after the sweeps' health."""

from contextlib import suppress
from itertools import count, cycle
from random import Random

import httpx

from tests.chaos.clock import now
from tests.chaos.people import buyers, clicks, setbacks
from tests.chaos.people.storefront import Refused, Storefront
from tests.chaos.people.workspaces import HEALTHY, SLUGS

JOURNEYS = (*buyers.JOURNEYS, *setbacks.JOURNEYS)
# A buyer who loses one of these races goes home.
LOST_RACES = ("cart_closed", "out_of_stock")
CROWD = 12  # No more come in while so many wait, or an outage would end in a stampede.
PRESSED = ("checkout", "reconciler", "checkout", "fulfillment", "checkout", "reservations")


class Traffic:
    def __init__(self, world):
        self.world = world
        self.clock = world.clock
        self.storefront = Storefront(world)
        self.visits = []
        self.health = []
        self.is_open = True

    def open(self):
        for workspace in SLUGS:
            self._visit(buyers.opens_the_shop, workspace, workspace)
        self.arrivals = self.clock.spawn(self._admit)
        self.operator = self.clock.spawn(self._press_run_now)
        self.clock.spawn(self._monitor)

    def close(self):
        """From here on nobody lifts a finger. Only the monitor stays."""
        self.is_open = False
        for threads in ([self.arrivals, self.operator], self.visits):
            for thread in threads:
                thread.join()

    def send_in(self, journey, ref, workspace=None):
        self.visits.append(self.clock.spawn(self._visit, journey, ref, workspace))

    def _admit(self):
        """In whole decks of every journey, so that even the shortest round has each."""
        dice, numbers = Random(f"{self.world.plan.seed} {self.world.plan.name} buyers"), count(1)
        while self.is_open:
            for journey in dice.sample(JOURNEYS, len(JOURNEYS)):
                while sum(each.is_alive() for each in self.visits) >= CROWD:
                    self.clock.sleep(0.2)
                self.send_in(journey, f"b{next(numbers)}")
                self.clock.sleep(self.world.plan.between_buyers if self.is_open else 0.1)

    def _visit(self, journey, ref, workspace=None):
        dice = Random(f"{self.world.plan.seed} {self.world.plan.name} {ref}")
        try:
            journey(buyers.Buyer(self.storefront, workspace or dice.choice(HEALTHY), ref, dice))
        except Refused as refusal:
            if str(refusal) not in LOST_RACES:
                self.storefront.surprises.append(f"{ref} {journey.__name__}: refused as {refusal}")

    def _press_run_now(self):
        """Left to their schedules, the sweeps would seldom be running when a fault strikes."""
        for sweep in cycle(PRESSED):
            if not self.is_open:
                return
            clicks.press(self.world, f"/sweeps/{sweep}/run/")
            self.clock.sleep(1.5)

    def _monitor(self):
        while True:
            asked_at, said = now(), {}
            with suppress(httpx.TransportError):
                reply = self.world.http.get(f"{self.world.url}/healthz/sweeps")
                is_json = reply.headers["Content-Type"] == "application/json"
                said = {"code": reply.status_code, **(reply.json() if is_json else {})}
            self.health.append({"asked_at": asked_at, "answered_at": now(), **said})
            self.clock.sleep(1)
