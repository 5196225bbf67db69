"""Each fault takes the storm, and returns what it struck. None means that it found no victim."""

import signal
from enum import Enum

from tests.chaos import poison, units
from tests.chaos.world import SERVICE_TIMEOUT
from tests.support.servers.postgres import APPLICATION

LATE_AFTER = 180  # Two intervals and a minute.

# Calls that change something, where a blind repeat would do it twice. The riskiest come oftener.
EFFECTS = (
    "/fulfillment",
    *["/accounting/payments/charge", "/accounting/refunds/create"] * 2,
    *(f"/accounting/payments/{each}" for each in ("capture", "cancel", "confirm")),
    "/accounting/invoices/create",
    "/supplier/leases/confirm",
    "/supplier/leases/release",
)
SERVICES = ("/accounting", "/fulfillment", "/supplier")


class Struck(Enum):
    A_RUN = "a run under way"
    ELSEWHERE = "no run"
    LATER = "the sandbox"  # Its books will say whether a run's call met the fault.


def _struck(hit):
    return Struck.A_RUN if hit else Struck.ELSEWHERE


def _workers_in_runs(runners):
    workers = (worker for runner in runners for worker in runner.roles().get("worker", ()))
    return list(filter(units.is_in_a_run, workers))


def _worker_in_a_run(storm):
    """By preference one that talks to a service."""
    busy = storm.clock.until(lambda: _workers_in_runs(storm.world.runners), 0.5, every=0.1)
    calling = [each for each in busy if units.is_connected(each, storm.world.sandbox_port)]
    return storm.dice.choice(calling or busy) if busy else None


def kill_in_a_runner(role, storm):
    runner = storm.dice.choice(storm.world.runners)
    victims = [each for each in runner.roles().get(role, ()) if not units.is_in_a_run(each)]
    takes_the_workers = role in ("supervisor", "cluster leader", "sentinel")
    hit = takes_the_workers and _workers_in_runs([runner])
    return _struck(hit) if _kill_one(victims, storm) else None


def kill_a_busy_worker(storm):
    victim = _worker_in_a_run(storm)
    return Struck.A_RUN if victim and _kill_one([victim], storm) else None


def kill_in_the_web_server(role, storm):
    roles = storm.world.web.roles()
    is_serving = "gunicorn worker" in roles
    return Struck.ELSEWHERE if is_serving and _kill_one(roles[role], storm) else None


def _kill_one(victims, storm):
    return bool(victims) and units.send(storm.dice.choice(victims), signal.SIGKILL)


def suspend_a_run(storm):
    if not ((victim := _worker_in_a_run(storm)) and units.send(victim, signal.SIGSTOP)):
        return None
    storm.after(storm.world.plan.past_the_lock, units.send, victim, signal.SIGCONT)
    return Struck.A_RUN


def hang_a_sentinel(storm):
    """For good. Its workers go on, but it no longer schedules or replaces anything."""
    victims = storm.dice.choice(storm.world.runners).roles().get("sentinel")
    return Struck.ELSEWHERE if victims and units.send(victims[0], signal.SIGSTOP) else None


def stop_both_runners(storm):
    """For so long that sweeps turn late. Buyers keep coming."""
    hit = _workers_in_runs(storm.world.runners)
    for runner in storm.world.runners:
        runner.held_down = True
        for process in runner.family():
            units.send(process, signal.SIGKILL)
    storm.clock.sleep(LATE_AFTER + 10)
    for runner in storm.world.runners:
        runner.held_down = False
    return _struck(hit)


def restart_the_database(mode, storm):
    if not _worker_in_a_run(storm):
        return None
    with (world := storm.world).disturbing_the_database():
        world.database.stop(mode)
        with world.disturbing_the_database(down=True):
            storm.clock.sleep(storm.dice.uniform(1, 2.5))
        world.database.start()
    return Struck.A_RUN


def restart_pgbouncer(storm):
    if not _worker_in_a_run(storm):
        return None
    with storm.world.disturbing_the_database():
        storm.world.pooler.kill()
        storm.world.pooler.start()
    return Struck.A_RUN


def drop_connections(storm):
    if not _worker_in_a_run(storm):
        return None
    with storm.world.disturbing_the_database():
        return Struck.A_RUN if _terminate(storm.world, "true") else None


def lose_acknowledgments(storm):
    """Commits wait for a standby that does not exist. Cut off there, they have taken effect."""
    if not _worker_in_a_run(storm):
        return None
    world, waiting = storm.world, "wait_event = 'SyncRep'"
    with world.disturbing_the_database():
        _await_standby(world, "nobody")
        storm.clock.sleep(0.3)
        hit = _workers_in_runs(world.runners)
        lost = storm.clock.until(lambda: _terminate(world, waiting), 1, every=0.1)
        _await_standby(world, "")
    return _struck(hit) if lost else None


def _await_standby(world, name):
    world.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
    world.sql("SELECT pg_reload_conf()")


def _terminate(world, condition):
    theirs = f"FROM pg_stat_activity WHERE usename = '{APPLICATION}' AND {condition}"
    return world.sql(f"SELECT pg_terminate_backend(pid) {theirs}")


def take_a_service_down(storm):
    return _tell_the_sandbox(storm, SERVICES, fault="down", times=storm.dice.randint(3, 6))


def lose_a_reply(storm):
    return _tell_the_sandbox(storm, EFFECTS, fault="lose_reply", times=1)


def lose_a_deliverys_reply(storm):
    """A delivery cannot be looked up, so nothing but its key keeps it from going out twice."""
    return _tell_the_sandbox(storm, ["/fulfillment"], fault="lose_reply", times=1)


def delay_a_reply(storm):
    """Some come too late. The others leave time for another fault to strike in mid-call."""
    seconds = storm.dice.uniform(1, SERVICE_TIMEOUT + 1)
    return _tell_the_sandbox(storm, EFFECTS, fault="slow", times=1, seconds=seconds)


def _tell_the_sandbox(storm, paths, **fault):
    storm.world.sandbox("/faults", path=storm.dice.choice(paths), **fault).raise_for_status()
    storm.told.append(fault["times"])
    return Struck.LATER


def refuse_a_webhook(storm):
    """Only a first try, since a third would come five minutes later."""
    storm.world.inbox.to_refuse += 1
    return Struck.ELSEWHERE


def poison_a_row(storm):
    storm.traffic.send_in(storm.dice.choice(poison.REJECTED), f"poison-{len(storm.dealt)}")
    return Struck.ELSEWHERE


def drift_a_counter(storm):
    storm.traffic.send_in(poison.holds_stock_that_drifts, f"drift-{len(storm.dealt)}")
    return Struck.ELSEWHERE
