"""Calls that hang or are slow hold up no other workspace."""

import threading
import time
from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from sweeps import Context, Due, Service, Unavailable
from sweeps.db import scope
from sweeps.engine.job import Pick
from sweeps.engine.remote import shares
from sweeps.engine.run import budget
from sweeps.models import Backoff, Run
from sweeps.scheduling import coordination
from tests.lab.models import Ticket
from tests.support.product import counts, eventually, in_thread, run, serve
from tests.support.records.tickets import OPEN, close, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging, send

HOUR = timedelta(hours=1)


def names(records):
    return {each.ref for each in records}


def reported():
    return sorted(
        (each.kind, str(each.workspace and each.workspace.slug)) for each in open_exceptions()
    )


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
    monkeypatch.setattr(shares, "SLOW_SECONDS", 0.05)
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


def test_a_record_whose_wait_ends_goes_while_another_workspace_hangs(lab, gateway):
    hanging, [waiting] = Hanging(lab, gateway), tickets(1, "new", "bolt")
    tickets(1, "slow")
    about = {"workspace": waiting.workspace, "pass_name": "lab.open", "record_id": waiting.pk.hex}
    Backoff.objects.create(**about, next_try_at=timezone.now() + HOUR)

    def meanwhile():
        try:
            eventually(lambda: hanging.out, 20)
            Backoff.objects.filter(**about).update(
                next_try_at=timezone.now() + timedelta(seconds=1)
            )
            return eventually(lambda: refs("paid") == {"new0"}, 20)
        finally:
            hanging.ended.set()

    served = in_thread(meanwhile)
    assert counts(run(lab)["open"]) == {"due": 2, "done": 2}
    assert (served(), sorted(gateway.charges)) == (True, ["new0", "slow0"])


def test_a_later_pass_waits_in_the_slow_workspace_and_goes_on_in_the_others(lab, gateway):
    hanging = Hanging(lab, gateway)
    tickets(6, "slow"), tickets(1, "late", "bolt", state="unwanted")

    @lab.bulk(Due(Ticket, when={"It was not paid": Q(state__in=["open", "unwanted"])}))
    def cancel(rows, context):
        rows.update(state="cancelled")

    def meanwhile():
        try:
            return eventually(lambda: refs("cancelled"), 20)
        finally:
            time.sleep(0.5), hanging.ended.set()

    cancelled = in_thread(meanwhile)
    run(lab)
    assert cancelled() == refs("cancelled") == {"late0"}
    assert len(refs("paid")) == len(gateway.charges) == 6


def test_a_slow_backlog_leaves_the_later_passes_their_share_of_the_workspace(lab, monkeypatch):
    monkeypatch.setattr(shares, "SLOW_SECONDS", 0.02)
    monkeypatch.setattr(budget, "LONGEST", timedelta(seconds=3))
    for state in ("open", "owed"):
        body = type(state, (charging(""),), {"call": lambda self, call: time.sleep(0.2)})
        due = Due(Ticket, at="due_at", when={"Ours": Q(state=state)})
        lab.remote(due, service=Service("gateway", concurrency=2))(body)
        tickets(50, state, state=state)
    lab.bulk(Due(Ticket, when={"Ours": Q(state="stale")}))(lambda rows, context: close(rows))
    tickets(1, "stale", state="stale")
    assert [0 < each.done < 50 for each in run(lab).values()] == [True] * 3


def test_a_pass_gets_a_batch_though_an_earlier_ones_call_outlasts_the_run(
    lab, gateway, monkeypatch
):
    monkeypatch.setattr(budget, "LONGEST", timedelta(seconds=1.5))
    hanging = Hanging(lab, gateway)
    tickets(1, "slow"), tickets(1, "next", state="owed")
    threading.Timer(2, hanging.ended.set).start()
    run(lab)
    assert gateway.charges == ["slow0", "next0"]


def test_a_persons_retries_give_way_once_they_hang_and_another_run_is_requested(lab, gateway):
    hanging, told = Hanging(lab, gateway), []
    picks = [Pick(each.workspace_id, each.pk.hex, told.append) for each in tickets(8, "slow")]
    with scope.within(None):
        coordination.prompt("lab.owed", Ticket.objects.all(), Context(timezone.now()))
    threading.Timer(2.5, hanging.ended.set).start()
    run(lab, trigger=Run.Trigger.RETRY, only_passes=[lab.passes[1]], picks=picks)
    assert 0 < len(gateway.charges) == 8 - told.count(None) < 8
