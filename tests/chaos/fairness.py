"""One workspace's calls fail and another's hang, while the other workspaces must keep moving.

Every round opens with both faults, and no other is dealt until `watch` returns, since most of the
others stop every workspace. Later in a round these two mix with the rest, and are not timed.
"""

from tests.chaos.clock import now
from tests.chaos.faults import Struck
from tests.chaos.people import buyers
from tests.chaos.people.workspaces import FAILING, HANGING, HEALTHY

MANY = 1_000_000  # The sandbox counts a fault's `times` down, which shows the calls that met it.
LONGEST_WAIT = 30  # Seconds. A healthy order takes a few, but a busy machine must not fail this.
# More deliveries than a pass makes at once, so that they could take every thread.
BURST = (*[buyers.buys_a_mug] * 9, *[buyers.buys_a_mug_with_no_callback] * 3)


def fail_a_workspace(storm):
    return _spoil_calls(storm, FAILING, fault="down")


def hang_a_workspace(storm):
    return _spoil_calls(storm, HANGING, fault="slow", seconds=60)


def _spoil_calls(storm, workspace, **fault):
    def recover():
        storm.clock.until(lambda: storm.watched is not None, storm.world.plan.time_limit)
        storm.clock.sleep(storm.world.plan.workspace_outage)
        storm.world.sandbox("/recover", workspace=workspace).raise_for_status()

    storm.world.sandbox("/faults", workspace=workspace, times=MANY, **fault).raise_for_status()
    for number, journey in enumerate(BURST):
        storm.traffic.send_in(journey, f"{workspace}-{len(storm.dealt)}-{number}", workspace)
    storm.after(0, recover)
    return Struck.LATER


def watch(storm):
    """Place orders in the healthy workspaces, behind the spoiled calls. Returns the evidence."""

    def books():
        return storm.world.sandbox("/books").json()

    def every_fault_was_met():
        return all(each["times"] < MANY for each in books()["faults"])

    def all_are_delivered():
        return orders.keys() <= {each["order"] for each in books()["deliveries"]}

    were_met = storm.clock.until(every_fault_was_met, LONGEST_WAIT, every=0.5)
    began, orders = now(), {}
    for workspace in HEALTHY:
        for journey in (buyers.buys_a_mug, buyers.buys_a_mug_with_no_callback):
            orders[ref := f"watched-{len(orders)}"] = workspace
            storm.traffic.send_in(journey, ref, workspace)
    storm.clock.until(all_are_delivered, LONGEST_WAIT, every=0.5)
    window = {"began": began, "ended": now(), "faults_were_met": were_met}
    return [{"workspace": workspace, "order": ref, **window} for ref, workspace in orders.items()]
