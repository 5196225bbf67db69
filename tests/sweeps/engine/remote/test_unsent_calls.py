"""A call that was stored, and then withdrawn before it was sent."""

from datetime import timedelta

import pytest

from sweeps import Service
from sweeps.models import Breaker, Operation
from tests.lab.models import Ticket
from tests.support.product import locked_elsewhere, run
from tests.support.records.tickets import OPEN, kinds, open_exceptions, tickets
from tests.support.servers.gateway import charging


@pytest.fixture
def unsent(lab, gateway):
    """The row of a ticket whose call waits, while the gateway is down."""
    lab.remote(OPEN, service=Service("gateway", concurrency=4))(charging(gateway.url))
    [ticket] = tickets(1, "unsent", age=timedelta(hours=1))
    gateway.down = True
    run(lab)
    Operation.objects.update(is_unsent=True)
    gateway.requests.clear()
    return Ticket.objects.filter(pk=ticket.pk)


def test_dropping_it_does_not_count_as_an_answer_from_the_service(lab, gateway, unsent):
    unsent.update(state="cancelled")
    for slug in ("bolt", "cask", "dune"):
        tickets(4, slug, slug)
    run(lab), run(lab)
    assert not Operation.objects.unfinished().filter(request__ref="unsent0").exists()
    assert Breaker.objects.get().is_open
    assert [(each.kind, each.workspace) for each in open_exceptions()] == [
        ("service_unavailable", None)
    ]


@pytest.mark.postgresql
def test_it_stays_unsent_while_somebody_holds_its_record(lab, gateway, unsent):
    with locked_elsewhere(unsent):
        run(lab)
    unsent.update(state="cancelled")
    run(lab)
    assert (kinds(), gateway.requests, Operation.objects.unfinished().count()) == ([], [], 0)


def test_deleting_its_record_needs_no_person(lab, gateway, unsent):
    unsent.delete()
    run(lab)
    assert (kinds(), gateway.requests, Operation.objects.unfinished().count()) == ([], [], 0)
