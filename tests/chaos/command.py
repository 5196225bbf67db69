"""The command line. The rounds run side by side, since much of each is waiting for locks."""

import secrets
import signal
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos import report, rounds
from tests.chaos.clock import Clock, Stopped
from tests.chaos.plan import Plan
from tests.chaos.tampering.guards import GUARDS
from tests.support.servers import pgbouncer, postgres

INTERRUPTED = 130


def parser():
    parser = ArgumentParser("make chaos ARGS=", description="Exits with 1 on any violation.")
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(10**6), help="Default: a new one.")
    add("--faults", type=int, default=500, help="In all rounds together. Default: %(default)s.")
    add("--only", choices=["direct", "pgbouncer"], help="Run this round alone.")
    add("--hurried", action="store_true", help="Shorten the product's locks and ticks, as in CI.")
    add("--without", choices=GUARDS, help="Remove a guard from the product, to see a check fail.")
    return parser


def plans(options):
    """The direct round has fewer faults, to leave time for the blackout that turns sweeps late."""
    pooled = {None: options.faults * 3 // 5, "direct": 0, "pgbouncer": options.faults}[options.only]
    shared = {"seed": options.seed, "hurried": options.hurried, "without": options.without}
    both = [
        Plan(options.faults - pooled, pooled=False, blackout=not options.hurried, **shared),
        Plan(pooled, pooled=True, **shared),
    ]
    return [plan for plan in both if plan.faults > 0]


def main():
    usage = parser()
    options = usage.parse_args()
    if not (planned := plans(options)):
        usage.error("--faults must be at least 1.")
    if not postgres.binaries() or (planned[-1].pooled and not pgbouncer.binary()):
        usage.error("PostgreSQL and PgBouncer must be installed.")

    clock = Clock()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: clock.stop())

    def play(plan):
        try:
            with rounds.played(plan, clock, partial(print, flush=True)) as outcome:
                return outcome
        except Stopped:
            return None
        except BaseException:
            clock.stop()
            raise

    print(f"Seed {options.seed}. Stop with Ctrl-C.", flush=True)
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(play, planned))
    if None in outcomes:
        print("Interrupted. Nothing is left running.")
        return INTERRUPTED
    print(f"\n{report.summary(outcomes)}")
    return 0 if all(outcome.passed for outcome in outcomes) else 1
