import pytest

from sweeps import Service
from tests.support.gateway import charging
from tests.support.product import counts, run
from tests.support.tickets import OPEN, tickets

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
