"""Deal a round's faults, from a seeded deck."""

import time
from collections import deque
from functools import partial
from random import Random

from tests.chaos import fairness, faults, poison
from tests.chaos.clock import now
from tests.chaos.faults import Struck


def _in_a_runner(role):
    return partial(faults.kill_in_a_runner, role)


def _in_the_web_server(role):
    return partial(faults.kill_in_the_web_server, role)


# Of every hundred, about. A fault that strands a lock idles its sweep for 30 seconds, so many more
# of those would leave no work to strike.
KINDS = {
    "kill -9 supervisor": (3, _in_a_runner("supervisor")),
    "kill -9 cluster leader": (2, _in_a_runner("cluster leader")),
    "kill -9 sentinel": (2, _in_a_runner("sentinel")),
    "kill -9 pusher": (4, _in_a_runner("pusher")),
    "kill -9 monitor": (2, _in_a_runner("monitor")),
    "kill -9 idle worker": (2, _in_a_runner("worker")),
    "kill -9 busy worker": (5, faults.kill_a_busy_worker),
    "kill -9 serve command": (2, _in_the_web_server("serve command")),
    "kill -9 gunicorn master": (2, _in_the_web_server("gunicorn master")),
    "kill -9 gunicorn worker": (7, _in_the_web_server("gunicorn worker")),
    "run suspended past its lock": (3, faults.suspend_a_run),
    "sentinel hung": (1, faults.hang_a_sentinel),
    "database restarted": (2, partial(faults.restart_the_database, "fast")),
    "database crashed": (2, partial(faults.restart_the_database, "immediate")),
    "PgBouncer killed": (3, faults.restart_pgbouncer),
    "connections dropped": (13, faults.drop_connections),
    "commits unacknowledged": (12, faults.lose_acknowledgments),
    "service down": (5, faults.take_a_service_down),
    "workspace's calls fail": (1, fairness.fail_a_workspace),
    "workspace's calls hang": (1, fairness.hang_a_workspace),
    "reply lost": (12, faults.lose_a_reply),
    "delivery's reply lost": (5, faults.lose_a_deliverys_reply),
    "reply slow": (6, faults.delay_a_reply),
    "webhook refused": (2, faults.refuse_a_webhook),
    "row poisoned": (4, faults.poison_a_row),
    "counter drifted": (2, faults.drift_a_counter),
}
OPENING = ("workspace's calls fail", "workspace's calls hang")
BLACKOUT = "both runners down until late"


def kinds_for(plan):
    return [kind for kind in KINDS if plan.pooled or kind != "PgBouncer killed"]


def deck(plan, dice):
    """The opening, one of each other kind as far as the count allows, and the rest by weight."""
    kinds, count = kinds_for(plan), plan.faults - plan.blackout
    opening, others = OPENING[:count], [kind for kind in kinds if kind not in OPENING]
    count -= len(opening)
    cards = dice.sample(others, min(count, len(others)))
    cards += dice.choices(kinds, [KINDS[kind][0] for kind in kinds], k=count - len(cards))
    dice.shuffle(cards)
    if plan.blackout:
        cards.insert(len(cards) // 2, BLACKOUT)
    return deque([*opening, *cards])


class Storm:
    def __init__(self, world, traffic):
        self.world = world
        self.clock = world.clock
        self.traffic = traffic
        self.dice = Random(f"{world.plan.seed} {world.plan.name} faults")
        self.dealt = []  # The kind of each, and what it struck.
        self.told = []  # For each fault that the sandbox was told of, how many calls it may spoil.
        self.lingering = []
        self.watched = None  # The healthy workspaces' orders, once the opening is over.

    def rage(self):
        poison.prepare(self.world)
        cards = deck(self.world.plan, self.dice)
        while cards and cards[0] in OPENING:
            self._deal(cards.popleft())
        self.watched = fairness.watch(self)
        while cards:
            kind, began = cards.popleft(), time.monotonic()
            if self._deal(kind):
                self.clock.sleep(self.world.plan.between_faults - (time.monotonic() - began))
            else:
                cards.insert(3, kind)  # Its victim may be back by then.
                self.clock.sleep(0.1)

    def calm(self):
        """End what lingers. Returns how many faults struck a run that was under way."""
        for thread in self.lingering:
            thread.join()
        left = [each["times"] for each in self.world.sandbox("/books").json()["faults"]]
        self.world.sandbox("/recover")
        self.world.inbox.to_refuse = 0
        met = sum(before > after for before, after in zip(self.told, left, strict=True))
        return met + sum(struck is Struck.A_RUN for _, struck in self.dealt)

    def after(self, seconds, action, *arguments):
        def wait_and_act():
            self.clock.sleep(seconds)
            action(*arguments)

        self.lingering.append(self.clock.spawn(wait_and_act))

    def _deal(self, kind):
        at = now()
        if struck := (faults.stop_both_runners if kind == BLACKOUT else KINDS[kind][1])(self):
            self.dealt.append((kind, struck))
            with (self.world.folder / "faults.log").open("a") as log:
                print(f"{at} {kind}; it struck {struck.value}", file=log)
        return struck
