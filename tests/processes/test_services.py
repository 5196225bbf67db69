"""Real processes against the sandbox."""

import re

import httpx
import pytest

from sweeps.models import RunLock
from tests.support.product import eventually, load
from tests.support.records.commerce import (
    billed_order,
    counters,
    order,
    paid_order,
    payment,
    status,
    stock,
)
from tests.support.records.tickets import kinds


def kill_during(installation, sandbox, sweep, path):
    """The service acts, and the sweep dies before it hears so."""
    installation.env |= sandbox.environment
    sandbox.tell(fault="slow", path=path, times=1)
    victim = installation.start("sweep", sweep)
    eventually(lambda: sandbox.keys(path))
    victim.kill(), victim.wait()
    RunLock.objects.update(expires_at=None)


def test_the_gateway_charges_the_runner_is_killed_and_three_more_runs_charge_once(
    installation, sandbox
):
    load(stock(), billed_order("o1", (-1, "40.00")))
    kill_during(installation, sandbox, "checkout", "/accounting/payments/charge")
    assert [installation.manage("sweep").code for _ in range(3)] == [0, 0, 0]
    assert (sandbox.amounts("charges"), len(set(sandbox.keys("/charge")))) == (["40.00"], 1)
    assert (status(), sandbox.delivered, kinds()) == ("fulfilled", ["o1"], [])


def test_a_run_killed_during_a_delivery_delivers_once(installation, sandbox):
    load(stock(), paid_order())
    kill_during(installation, sandbox, "fulfillment", "/fulfillment")
    assert installation.manage("sweep").code == 0
    assert (status(), sandbox.delivered, counters()) == ("fulfilled", ["o1"], (9, 0))


@pytest.mark.sqlite
def test_the_sandbox_command_is_used_as_it_says(installation):
    process = installation.start("sandbox", "--port", 0, "--token", "a-trial-token")
    eventually(lambda: "Ctrl-C" in process.output())
    installation.env |= dict(re.findall(r"export (\w+)=(\S+)", process.output()))
    url = re.search(r"at (\S+)/books", process.output())[1]
    load(stock(), order(payments=[payment("uncertain")]))
    with httpx.Client(base_url=url, trust_env=False) as steer:
        paid = {"workspace": "acme", "order": "o1", "ref": "p1", "amount": "40", "currency": "USD"}
        steer.post("/pay", json=paid).raise_for_status()
        assert "fault: Input should be" in steer.post("/faults", json={"fault": "on fire"}).text
        steer.post("/faults", json={"fault": "down"})
        installation.manage("sweep")
        assert status() == "pending"
        steer.post("/recover")
        installation.manage("sweep")
        assert (status(), len(steer.get("/books").json()["deliveries"])) == ("fulfilled", 1)

    second = installation.manage("sandbox", "--port", url.rpartition(":")[2])
    assert (second.code, "Choose another with --port" in second.error) == (1, True)
