import pytest

from sweeps.models import Event, SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, run
from tests.support.records.tickets import OPEN, open_exceptions, tickets


@pytest.fixture
def sweep(lab):
    @lab.watch(OPEN, kind="ticket_waiting")
    def watch_tickets(ticket, context):
        assert ticket.ref != "bad0"
        return f"Nobody has taken {ticket.ref}."

    return lambda: counts(run(lab)["watch_tickets"])


def test_an_exception_is_open_exactly_while_its_record_matches(sweep):
    tickets(2)
    assert [sweep(), sweep()] == [{"due": 2, "done": 2}, {}]
    Ticket.objects.filter(ref="t0").update(state="taken")
    sweep()
    [exception] = open_exceptions()
    assert (exception.kind, exception.severity) == ("ticket_waiting", "warning")
    assert exception.message == "Nobody has taken t1."
    assert (Event.objects.count(), set(Ticket.objects.values_list("touched"))) == (0, {(0,)})


def test_a_recurrence_is_a_new_exception(sweep):
    tickets(1)
    for state in ("open", "taken", "open"):
        Ticket.objects.update(state=state)
        sweep()
    assert [each.is_open for each in SweepException.objects.order_by("pk")] == [False, True]


def test_a_record_that_breaks_the_watch_stops_no_other(sweep):
    tickets(1, "bad"), tickets(2)
    assert sweep() == {"due": 3, "done": 2, "failed": 1}


def test_one_that_still_matches_can_only_be_snoozed(sweep, sign_in, travel):
    tickets(1)
    sweep()
    client, page = sign_in("operator"), open_exceptions()[0].get_absolute_url()
    assert "still matches" in client.post(f"{page}resolve/", {"note": "x"}, follow=True).text
    assert "nothing to retry" in client.post(f"{page}retry/", follow=True).text
    client.post(f"{page}snooze/", {"hours": 4})
    sweep()
    assert "Nobody has taken" not in client.get("/exceptions/").text
    assert "Nobody has taken" in client.get("/exceptions/?show=snoozed").text
    travel(hours=5)
    assert "Nobody has taken" in client.get("/exceptions/").text
