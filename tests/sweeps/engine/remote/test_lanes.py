"""On one shared service, bad records and bad workspaces hold up nobody else, and are reported."""

from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from sweeps import Due, Service
from sweeps.engine.breaker import PROBES
from sweeps.models import Backoff, LaneBreaker
from sweeps.status import health
from tests.lab.models import Ticket
from tests.support.product import counts, run, serve
from tests.support.records.tickets import OPEN, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging

HOUR = timedelta(hours=1)


@pytest.fixture(
    params=[pytest.param(1, marks=pytest.mark.sqlite), 8], ids=["singly", "eight-at-once"]
)
def declare(request, lab, gateway):
    def declaring(**options):
        service = Service("gateway", concurrency=request.param)
        lab.remote(OPEN, service=service, attempts=1, **options)(charging(gateway.url))
        return lambda: run(lab)["charge_tickets"]

    return declaring


def names(records):
    return {each.ref for each in records}


def reported():
    return sorted(
        (each.kind, str(each.workspace and each.workspace.slug)) for each in open_exceptions()
    )


def test_one_workspaces_retry_after_holds_only_that_workspace(declare, gateway, travel):
    sweep = declare()
    gateway.broken_for, gateway.retry_after = names(tickets(3, "bad", "bad")), 3600
    sweep()
    good = names(tickets(10, "good", "good"))
    tickets(1, "later", "bad")
    result = sweep()
    assert (refs("paid"), len(gateway.requests)) == (good, 3 + 10)
    assert (counts(result), result.behind) == ({"due": 14, "done": 10, "waiting": 4}, False)
    assert reported() == [("service_unavailable", "bad")]

    gateway.broken_for = set()
    travel(minutes=61), sweep(), sweep()
    assert (refs("open"), reported(), LaneBreaker.objects.count()) == (set(), [], 0)


@pytest.mark.parametrize("places", [range(40, 45), range(20, 25), range(3, 8), range(4, 45, 9)])
def test_5_good_records_among_40_bad_ones_are_done_by_the_fourth_run(declare, gateway, places):
    sweep, records = declare(limit=25), tickets(45)
    good = {records[place].ref for place in places}
    gateway.broken_for = names(records) - good
    for _ in range(4):
        sweep()
    assert refs("paid") == good


def test_a_new_record_behind_hundreds_of_bad_ones_is_found_at_once(declare, gateway):
    sweep = declare(limit=25)
    gateway.broken_for = names(tickets(300, "bad", age=HOUR))
    sweep()
    tickets(1, "good"), sweep()
    assert refs("paid") == {"good0"}


def test_new_bad_records_do_not_put_off_an_old_ones_exception(declare, gateway, travel):
    sweep = declare()
    for minute in range(0, 80, 10):
        if minute % 40 == 0:
            gateway.broken_for |= names(tickets(3, f"bad{minute}-", age=HOUR))
        tickets(1, f"good{minute}"), sweep()
        failed = {each.record_ref for each in open_exceptions(kind="record_failed")}
        assert failed == (set() if minute < 60 else {"bad0-0", "bad0-1", "bad0-2"})
        travel(minutes=10, seconds=1)
    assert len(refs("paid")) == 8


def test_a_record_that_fails_alone_is_tried_less_and_less_often(declare, gateway, travel):
    sweep = declare()
    gateway.broken_for = names(tickets(1))
    for _ in range(31):
        sweep(), travel(minutes=2)
    assert len(gateway.requests) < 16
    assert [each.kind for each in open_exceptions()] == ["record_failed"]


def test_six_failing_workspaces_each_get_an_exception_and_one_is_served(declare, gateway):
    sweep = declare()
    for shop in "abcdef":
        gateway.broken_for |= names(tickets(20, shop, shop, age=HOUR))
    good = names(tickets(40, "good", "good"))
    sweep(), sweep()
    assert refs("paid") == good
    assert reported() == [("service_unavailable", shop) for shop in "abcdef"]
    assert not Backoff.objects.filter(failures__gt=0).exists()

    gateway.broken_for = set()
    sweep()
    assert (refs("open"), reported()) == (set(), [])


def test_a_whole_outage_is_one_exception_and_few_calls_however_many_workspaces(declare, gateway):
    sweep, gateway.down = declare(), True
    for shop in range(60):
        tickets(2, f"s{shop}-", f"s{shop}")
    for _ in range(3):
        sweep()
    assert reported() == [("service_unavailable", "None")]
    assert len(gateway.requests) <= 3 * (PROBES + 8)
    gateway.down = False
    sweep()
    assert (refs("open"), reported()) == (set(), [])


def test_one_passs_bad_records_do_not_use_up_anothers_probe(lab, gateway):
    for state in ("open", "unpaid"):
        due = Due(Ticket, at="due_at", when={"Ours": Q(state=state)})
        lab.remote(due, service=Service("gateway"))(type(state, (charging(gateway.url),), {}))
    gateway.broken_for = names(tickets(40, "bad"))
    good = names(tickets(5, "good", state="unpaid"))
    run(lab)
    assert refs("paid") == good


def test_an_operator_sees_their_workspaces_outage_and_can_retry_it(declare, lab, gateway, sign_in):
    sweep = declare()
    gateway.broken_for = names(tickets(4, "a", "acme"))
    tickets(2, "b", "bolt"), sweep()
    [exception], operator = open_exceptions(), sign_in("operator")
    assert "gateway is unavailable, and 4 records are waiting" in operator.get("/").text
    assert [each.state for each in health.check(timezone.now()) if each.sweep is lab] == ["outage"]
    gateway.broken_for = set()
    operator.post(f"/exceptions/{exception.pk}/retry/")
    serve(lab)
    assert (refs("open"), reported()) == (set(), [])
