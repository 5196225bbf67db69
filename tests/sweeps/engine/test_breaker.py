"""An outage is one exception. `remote/test_lanes` has the failures of single workspaces."""

from datetime import timedelta

import pytest

from sweeps import Service, Unavailable
from sweeps.engine.breaker import CERTAIN_AFTER, PROBES, STRIKES
from sweeps.models import Backoff, Run, SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, run, serve
from tests.support.records.tickets import OPEN, closing, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging


@pytest.fixture
def sweep(lab, gateway):
    lab.remote(OPEN, service=Service("gateway"), attempts=1)(charging(gateway.url))
    return lambda: run(lab)["charge_tickets"]


def asked(gateway):
    return [ref for _, _, ref in gateway.requests]


def test_an_outage_is_one_exception_and_spends_no_attempts(sweep, gateway, travel):
    tickets(40, "a", "acme"), tickets(40, "b", "bolt")
    gateway.down = True
    result = sweep()
    assert (result.status, counts(result)) == ("skipped", {"due": 80, "waiting": 80})
    assert len(gateway.requests) == STRIKES + PROBES
    for _ in range(4):
        travel(minutes=40)
        sweep()
    [exception] = open_exceptions()
    assert (exception.kind, exception.workspace) == ("service_unavailable", None)
    assert len(gateway.requests) == STRIKES + 5 * PROBES
    assert set(Backoff.objects.values_list("failures")) == {(0,)}

    gateway.down = False
    assert counts(sweep()) == {"due": 80, "done": 80}
    assert (len(set(gateway.charges)), len(gateway.charges), open_exceptions()) == (80, 80, [])


def test_a_long_outage_gets_one_probe_a_run(sweep, gateway):
    tickets(CERTAIN_AFTER + 10)
    gateway.down = True
    for _ in range(4):
        sweep()
    assert len(gateway.requests) == CERTAIN_AFTER
    sweep(), sweep()
    assert len(set(asked(gateway))) == len(gateway.requests) == CERTAIN_AFTER + 2


def test_once_all_have_failed_a_run_probes_with_the_least_recently_tried_record(sweep, gateway):
    tickets(4)
    gateway.down = True
    for _ in range(6):
        sweep()
    assert asked(gateway) == ["t0", "t1", "t2", "t3", "t0", "t1", "t2", "t3", "t0"]


def test_the_same_two_records_never_open_the_breaker(sweep, gateway):
    tickets(2)
    gateway.down = True
    assert [sweep().status for _ in range(3)] == ["ok"] * 3
    assert open_exceptions() == []


@pytest.mark.parametrize("refuses", [set(), {"t2"}])
def test_any_answer_in_between_keeps_the_breaker_closed(sweep, gateway, refuses):
    tickets(6)
    gateway.broken_for, gateway.refuses = {"t0", "t1", "t3", "t4"}, refuses
    sweep()
    assert len(gateway.requests) == 6
    assert open_exceptions(kind="service_unavailable") == []


def test_refusals_blame_their_records_however_many_there_are(sweep, gateway):
    gateway.refuses = {ticket.ref for ticket in tickets(5)}
    assert counts(sweep()) == {"due": 5, "failed": 5}
    assert {exception.kind for exception in open_exceptions()} == {"record_failed"}


def test_a_record_that_stays_unavailable_for_an_hour_is_blamed(sweep, gateway, travel):
    tickets(1)
    gateway.broken_for = {"t0"}
    sweep()
    travel(minutes=59)
    assert counts(sweep()) == {"due": 1, "waiting": 1}
    travel(minutes=2)
    assert counts(sweep()) == {"due": 1, "failed": 1}


def test_that_hour_does_not_count_the_time_when_the_breaker_was_open(sweep, gateway, travel):
    tickets(4)
    gateway.down = True
    sweep()
    travel(hours=3)
    gateway.down, gateway.broken_for = False, {"t1"}
    assert counts(sweep()) == {"due": 4, "done": 3, "waiting": 1}


def test_three_records_that_are_always_unavailable_do_not_pass_for_an_outage(
    sweep, gateway, travel
):
    gateway.broken_for = {each.ref for each in tickets(3, "bad", age=timedelta(hours=1))}
    for n in range(4):
        tickets(1, f"good{n}")
        sweep()
        travel(minutes=31)
    assert sorted(each.record_ref for each in open_exceptions()) == ["bad0", "bad1", "bad2"]
    assert not SweepException.objects.filter(kind="service_unavailable").exists()


def test_records_that_were_answered_after_one_outage_can_show_the_next(sweep, gateway):
    tickets(4)
    for _ in range(2):
        Ticket.objects.update(state="open")
        gateway.down = True
        sweep()
        assert [each.kind for each in open_exceptions()] == ["service_unavailable"]
        gateway.down = False
        assert sweep().done == 4


def test_retry_after_is_heeded(sweep, gateway, travel):
    tickets(5)
    gateway.down, gateway.retry_after = True, 600
    sweep()
    gateway.down = False
    travel(minutes=9)
    assert (sweep().done, len(gateway.requests)) == (0, 3)
    travel(minutes=2)
    assert sweep().done == 5


def test_passes_that_share_a_service_share_its_breaker_and_others_go_on(lab, gateway):
    tickets(30)
    for name in ("first", "second"):
        lab.remote(OPEN, service=Service("gateway"))(type(name, (charging(gateway.url),), {}))
    closing(lab)
    gateway.down = True
    results = run(lab)
    assert (len(gateway.requests), len(open_exceptions())) == (STRIKES + PROBES + 1, 1)
    assert results["close_tickets"].done == 30


def test_a_bulk_pass_can_blame_its_service_too(lab):
    tickets(10)
    bad = {f"t{n}" for n in range(10)}
    seen = closing(lab, bad=bad, error=Unavailable("The cache is down"))
    run(lab), run(lab)
    assert [len(batch) for batch in seen] == [10, 1]
    bad.clear()
    run(lab)
    assert (refs("open"), open_exceptions()) == (set(), [])


def test_the_outage_closes_once_no_record_waits_for_the_service(lab):
    closing(lab, bad={t.ref for t in tickets(3)}, error=Unavailable(retry_after=timedelta(days=1)))
    run(lab)
    Ticket.objects.all().delete()
    run(lab)
    assert "No record is waiting" in SweepException.objects.get().resolution


def test_staff_can_ask_for_a_probe_now(sweep, lab, gateway, sign_in):
    tickets(5)
    gateway.down = True
    sweep()
    gateway.down = False
    sign_in("staff").post(f"/exceptions/{open_exceptions()[0].pk}/retry/")
    serve(lab)
    assert (len(refs("paid")), open_exceptions()) == (5, [])


def test_runs_that_changes_request_let_a_lane_that_is_down_rest(sweep, lab, gateway, travel):
    tickets(3)
    gateway.down = True
    sweep()
    asked_so_far = len(gateway.requests)
    run(lab, trigger=Run.Trigger.CHANGE)
    assert len(gateway.requests) == asked_so_far
    travel(seconds=31), run(lab, trigger=Run.Trigger.CHANGE)
    assert len(gateway.requests) == asked_so_far + 1
