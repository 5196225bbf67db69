"""On one shared service, bad records and bad workspaces hold up nobody else, and are reported."""

import threading
import time
from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from sweeps import Context, Due, Service, Unavailable
from sweeps.db import scope
from sweeps.engine.breaker import PROBES
from sweeps.engine.remote import pool
from sweeps.engine.run import budget
from sweeps.models import Backoff, LaneBreaker
from sweeps.scheduling import coordination
from sweeps.status import health
from tests.lab.models import Ticket
from tests.support.product import counts, eventually, in_thread, run, serve
from tests.support.records.tickets import OPEN, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging, send

HOUR = timedelta(hours=1)


@pytest.fixture(params=[1, 8], ids=["singly", "eight-at-once"])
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


class Hanging:
    """Calls for the refs that start with "slow" hang until `ended` is set."""

    def __init__(self, lab, gateway):
        self.out, self.most, self.ended = set(), 0, threading.Event()
        for state in ("unpaid", "open", "owed"):
            body = type(state, (charging(gateway.url),), {"call": staticmethod(self.call)})
            due = Due(Ticket, at="due_at", when={"Ours": Q(state=state)})
            lab.remote(due, service=Service("gateway", concurrency=4))(body)
        self.gateway = gateway

    def call(self, call):
        if (ref := call.request["ref"]).startswith("slow"):
            self.out.add(ref)
            self.most = max(self.most, len(self.out))
            assert self.ended.wait(30)
            self.out.remove(ref)
        return send(self.gateway.url, call.key, call.request)


@pytest.mark.parametrize("state", ["unpaid", "open", "owed"], ids=["earlier", "same", "later"])
def test_records_that_fall_due_in_any_pass_go_while_another_workspace_hangs(lab, gateway, state):
    hanging = Hanging(lab, gateway)
    tickets(2, "quick", age=HOUR), tickets(12, "slow"), tickets(1, "idle", "bolt", state="closed")

    def meanwhile():
        try:
            eventually(lambda: len(hanging.out) == 3, 20)
            new = names(tickets(5, "new", "bolt", state=state))
            return eventually(lambda: new <= refs("paid"), 20)
        finally:
            hanging.ended.set()

    served = in_thread(meanwhile)
    results = run(lab)
    assert (served(), hanging.most) == (True, 3)
    assert sum(each.due for each in results.values()) == len(refs("paid")) == 19
    assert len(gateway.charges) == 19


def test_a_record_that_hangs_holds_up_neither_those_behind_it_nor_new_ones(lab, gateway):
    hanging = Hanging(lab, gateway)
    tickets(1, "slow", age=HOUR), tickets(5, "behind")

    def meanwhile():
        try:
            eventually(lambda: len(refs("paid")) == 5, 20)
            tickets(2, "new")
            return eventually(lambda: len(refs("paid")) == 7, 20)
        finally:
            hanging.ended.set()

    served = in_thread(meanwhile)
    assert (counts(run(lab)["open"]), served()) == ({"due": 8, "done": 8}, True)


def test_a_run_that_one_change_requested_takes_up_the_next_changes_pass(lab, gateway):
    hanging = Hanging(lab, gateway)
    tickets(2, "slow")

    def prompt(name):
        with scope.within(None):
            coordination.prompt(name, Ticket.objects.all(), Context(timezone.now()))

    def meanwhile():
        try:
            eventually(lambda: hanging.out, 20)
            tickets(1, "new", "bolt", state="owed"), prompt("lab.owed")
            return eventually(lambda: refs("paid") == {"new0"}, 20)
        finally:
            hanging.ended.set()

    prompt("lab.open")
    served = in_thread(meanwhile)
    serve(lab)
    assert (served(), len(gateway.charges)) == (True, 3)


def test_calls_that_time_out_after_a_later_one_was_answered_blame_their_workspaces(lab, gateway):
    class charge(charging(gateway.url)):
        def call(self, call):
            if call.request["ref"].startswith("good"):
                return super().call(call)
            eventually(lambda: in_thread(lambda: len(refs("paid")) == 2)())
            raise Unavailable("It did not answer.", outage=True)

    lab.remote(OPEN, service=Service("gateway", concurrency=8))(charge)
    tickets(1, "a", "acme", age=HOUR), tickets(1, "b", "bolt", age=HOUR), tickets(2, "good", "good")
    run(lab)
    assert reported() == [("service_unavailable", "acme"), ("service_unavailable", "bolt")]


def test_a_slow_workspace_keeps_to_half_of_the_calls(lab, gateway, monkeypatch):
    monkeypatch.setattr(pool, "SLOW_SECONDS", 0.05)
    out, crowds = [], []

    class charge(charging(gateway.url)):
        def call(self, call):
            out.append(call), crowds.append(len(out)), time.sleep(0.2), out.remove(call)

    lab.remote(OPEN, service=Service("gateway", concurrency=6))(charge)
    tickets(10), tickets(1, "idle", "bolt", state="closed")
    assert (run(lab)["charge"].done, max(crowds)) == (10, 3)


def test_no_probe_starts_that_would_outlast_the_run(lab, gateway, monkeypatch):
    monkeypatch.setattr("sweeps.engine.run.dealing.tries.SLOW_SECONDS", 0.01)
    asked = []
    monkeypatch.setattr(budget.Budget, "left", lambda self: 0.04 if len(asked) >= 4 else 45)

    def call(self, call):
        asked.append(call.request["ref"]), time.sleep(0.05)
        raise Unavailable("It did not answer.")

    for name in ("first", "second", "third"):
        body = type(name, (charging(gateway.url),), {"call": call})
        lab.remote(OPEN, service=Service("gateway"))(body)
    tickets(20), run(lab)
    assert (len(asked), reported()) == (4, [("service_unavailable", "None")])
