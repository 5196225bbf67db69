"""Several calls at once, with every guarantee of one at a time."""

import threading
import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest

from sweeps import Service, Unavailable
from sweeps.engine.breaker import PROBES, STRIKES, Breakers
from sweeps.engine.job import Pick
from sweeps.engine.remote import shares
from sweeps.models import Operation, RunLock, SweepException
from sweeps.problems import Problem
from tests.lab.models import Ticket
from tests.support.product import counts, eventually, in_thread, run, tune
from tests.support.records.tickets import OPEN, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging, send


class Line:
    """Holds each call until another is out too, or a moment has passed, and notes the overlaps."""

    def __init__(self, gateway):
        self.gateway, self.changed = gateway, threading.Condition()
        self.out, self.overlaps = [], []
        self.crowd, self.before = 2, lambda ref: None

    def call(self, call):
        ref = call.request["ref"]
        with self.changed:
            self.out.append(ref)
            self.overlaps.append(list(self.out))
            self.changed.notify_all()
            if threading.current_thread() is not threading.main_thread():
                arrivals = len(self.overlaps)
                self.changed.wait_for(
                    lambda: any(len(each) >= self.crowd for each in self.overlaps[arrivals - 1 :]),
                    timeout=0.5,
                )
        try:
            self.before(ref)
            return send(self.gateway.url, call.key, call.request)
        finally:
            with self.changed:
                self.out.remove(ref)

    @property
    def most(self):
        return max(map(len, self.overlaps))


@pytest.fixture
def line(lab, gateway):
    held = Line(gateway)

    def declare(due=OPEN, **options):
        body = type("charge", (charging(gateway.url),), {"call": staticmethod(held.call)})
        lab.remote(due, service=Service("gateway", concurrency=3), **options)(body)
        return lambda **plan: counts(run(lab, **plan)["charge"])

    held.declare = declare
    return held


def test_calls_overlap_up_to_the_concurrency_and_each_is_made_once(line, gateway):
    tickets(12)
    line.crowd, gateway.refuses = 3, {"t7"}
    assert line.declare()() == {"due": 12, "done": 11, "failed": 1}
    assert (line.most, len(gateway.requests), len(set(gateway.charges))) == (3, 12, 11)
    assert [each.record_ref for each in open_exceptions()] == ["t7"]


def test_a_concurrency_of_one_in_admin_makes_them_one_at_a_time(line):
    tickets(5)
    tune("lab.charge", concurrency=1)
    assert (line.declare()()["done"], line.most) == (5, 1)


def test_calls_start_no_faster_than_the_rate(line):
    tickets(6)
    began, starts = time.monotonic(), []
    line.crowd, line.before = 1, lambda ref: starts.append(time.monotonic())
    tune("lab.charge", rate=10)
    assert line.declare()()["done"] == 6
    assert all(start - began >= n / 10 for n, start in enumerate(starts))


def test_under_a_rate_no_calls_gather_behind_a_first_that_is_slow_to_start(line, monkeypatch):
    monkeypatch.setattr(shares, "SLOW_SECONDS", 30)
    tickets(1, "a", "acme"), tickets(1, "b", "bolt")
    tune("lab.charge", rate=100)
    assert (line.declare()()["done"], line.most) == (2, 1)


def test_records_with_one_parent_never_have_calls_out_together(line):
    for parent in tickets(2, "p", state="parent"):
        tickets(3, f"{parent.ref}-", parent=parent)
    assert line.declare(replace(OPEN, lock="parent"))()["done"] == 6
    families = [Counter(ref.partition("-")[0] for ref in out) for out in line.overlaps]
    assert (line.most, max(max(each.values()) for each in families)) == (2, 1)


@pytest.mark.parametrize("homes", [("acme", "acme", "acme"), ("acme", "bolt", "cogs")])
def test_a_record_that_waits_for_its_sibling_holds_up_no_other_family(line, homes):
    for family, home in zip("abc", homes, strict=True):
        [parent] = tickets(1, family, home, state="parent")
        tickets(6, f"{family}-", home, parent=parent)
    line.crowd = 3
    assert line.declare(replace(OPEN, lock="parent"))()["done"] == 18
    started = [out[-1] for out in line.overlaps]
    assert [ref for ref in started if ref.startswith("a")] == [f"a-{n}" for n in range(6)]
    assert len(started) == 18
    assert sum(len(out) == 3 for out in line.overlaps) >= 3


def test_nor_does_it_hold_up_the_records_of_later_turns(line, gateway):
    tickets(2, "warm", age=timedelta(hours=2))
    [parent] = tickets(1, "p", state="parent")
    tickets(2, "slow", age=timedelta(hours=1), parent=parent), tickets(30)
    line.crowd = 1
    line.before = lambda ref: ref == "slow0" and eventually(lambda: len(gateway.charges) == 32, 20)
    assert line.declare(replace(OPEN, lock="parent"))() == {"due": 34, "done": 34}


@pytest.mark.parametrize("limit", ["limit", "limit_per_workspace"])
def test_a_limit_counts_the_calls_under_way(line, gateway, limit):
    tickets(9, "a", "acme"), tickets(9, "b", "bolt")
    line.declare(**{limit: 5})()
    assert len(gateway.requests) == {"limit": 5, "limit_per_workspace": 10}[limit]


def test_a_run_that_stops_first_settles_the_calls_under_way(line, gateway):
    tickets(12)
    done = line.declare()(stopping=lambda: len(line.overlaps) >= 5)["done"]
    assert 5 <= done == len(gateway.charges) == len(refs("paid")) < 12
    assert not Operation.objects.unfinished().exists()


def test_an_outage_in_mid_run_costs_the_calls_under_way_and_the_probes(line, gateway):
    tickets(30)
    line.before = lambda ref: ref == "t5" and setattr(gateway, "down", True)
    sweep = line.declare()
    sweep()
    assert len(gateway.requests) <= 5 + 3 + STRIKES + PROBES
    assert [each.kind for each in open_exceptions()] == ["service_unavailable"]
    line.before, line.crowd, gateway.down = lambda ref: None, 1, False
    sweep()
    assert (len(gateway.charges), len(refs("paid")), open_exceptions()) == (30, 30, [])


def test_an_answer_that_was_sent_for_before_an_outage_does_not_end_it(line, monkeypatch):
    tickets(12)
    has_failed, note_failure = threading.Event(), Breakers.note_failure
    monkeypatch.setattr(
        Breakers, "note_failure", lambda *a, **k: (note_failure(*a, **k), has_failed.set())
    )

    def before(ref):
        if ref == "t3":
            assert has_failed.wait(20)
        elif int(ref[1:]) > 3:
            raise Unavailable("It is down.", outage=True)

    line.crowd, line.before = 1, before
    assert line.declare()()["done"] == 4
    assert [each.is_open for each in SweepException.objects.all()] == [True]


def test_a_lost_run_stores_the_answer_of_every_call_under_way(line, gateway):
    tickets(8)
    line.crowd = 3
    line.before = lambda ref: (
        ref == "t4" and in_thread(lambda: RunLock.objects.update(token=uuid4(), expires_at=None))()
    )
    sweep = line.declare()
    with pytest.raises(Problem, match="lost its lock"):
        sweep()
    assert Operation.objects.unfinished().exists()
    assert not Operation.objects.filter(answered_at=None).exists()
    line.crowd = 1
    sweep()
    assert (len(gateway.requests), len(refs("paid"))) == (8, 8)


def test_a_call_in_a_thread_may_not_use_the_database_either(line):
    tickets(4)
    line.crowd, line.before = 1, lambda ref: ref == "t3" and Ticket.objects.count()
    assert line.declare()() == {"due": 4, "done": 3, "failed": 1}
    assert "may not use the database" in open_exceptions()[0].message


def test_retries_overlap_too_and_each_is_told_its_own_outcome(line, gateway):
    told, gateway.refuses = {}, {"t3"}
    picks = [
        Pick(each.workspace_id, each.pk.hex, lambda tally, ref=each.ref: told.update({ref: tally}))
        for each in tickets(6)
    ]
    line.declare()(picks=picks)
    assert [told[f"t{n}"].done for n in range(6)] == [1, 1, 1, 0, 1, 1]
    assert line.most > 1
