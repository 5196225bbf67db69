"""One round: open the shop, deal the faults, stand back, and check."""

import shutil
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.chaos import checker, evidence, report
from tests.chaos.clock import Stopped, now
from tests.chaos.people import clicks
from tests.chaos.people.traffic import Traffic
from tests.chaos.storm import Storm
from tests.chaos.world import World


@contextmanager
def played(plan, clock, say):
    """Yields the outcome, while its database is still there. Logs are kept unless it passed."""
    folder = Path(tempfile.mkdtemp(prefix="sweepconsole-chaos-"))
    keep = True
    try:
        with ExitStack() as stack:
            world = World(plan, clock.branch(), folder)
            world.build(stack)
            outcome = _play(world, lambda news: say(f"{plan.name}: {news}"))
            if not outcome.passed:
                world.database.dump(folder / "database.sql")
            yield outcome
            keep = not outcome.passed
    except Exception:
        # Ctrl-C also reaches a program that the round is waiting for, which then fails.
        if clock.stopping.is_set():
            keep = False
            raise Stopped from None
        raise
    finally:
        if keep:
            say(f"{plan.name}: the logs are in {folder}")
        else:
            shutil.rmtree(folder)


def _play(world, say):
    traffic = Traffic(world)
    storm = Storm(world, traffic)
    world.clock.limit(world.plan.time_limit)
    traffic.open()
    say(f"dealing {world.plan.faults} faults")
    began = time.monotonic()
    storm.rage()
    traffic.close()
    world.clock.sleep(0)  # Raises what may have ended the traffic early.
    hits = storm.calm()
    calmed, calm_at = time.monotonic(), now()
    say("leaving it alone to settle")

    with world.connect() as connection:

        def has_settled():
            clicks.check_at_the_warehouse(world)
            evidence.store(connection, evidence.of_the_ending(world, calm_at))
            return not checker.violations(connection, checker.SETTLED)

        world.clock.until(has_settled, world.plan.time_to_settle, every=2)
        seconds = (calmed - began, time.monotonic() - calmed)
        evidence.store(connection, evidence.of_the_round(world, traffic, storm, world.halt()))
        return report.Outcome(
            world=world,
            dealt=[kind for kind, _ in storm.dealt],
            hits=hits,
            seconds=seconds,
            violations=checker.violations(connection),
            work=report.work(connection),
            exceptions=report.open_exceptions(connection),
        )
