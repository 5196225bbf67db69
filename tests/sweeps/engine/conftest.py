import pytest

from sweeps import Service
from tests.support.product import counts, run
from tests.support.records.tickets import OPEN, tickets
from tests.support.servers.gateway import charging

GATEWAY = Service("gateway")


@pytest.fixture
def charge(lab, gateway):
    """Declares the pass, with any of its steps replaced, and returns a function that runs it."""

    def declare(can_look_up=False, **steps):
        body = type("charge", (charging(gateway.url, can_look_up=can_look_up),), steps)
        lab.remote(OPEN, service=GATEWAY)(body)
        return lambda: counts(run(lab)["charge"])

    tickets(1)
    return declare
