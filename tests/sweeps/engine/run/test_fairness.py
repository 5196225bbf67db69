"""Guarantee 2: no starvation."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db.models import Q

from sweeps import Due
from sweeps.engine.run import budget, turns
from sweeps.engine.run.dealing import dealer
from tests.lab.models import Ticket
from tests.support.product import counts, run, tune
from tests.support.records.tickets import OPEN, close, closing, refs, tickets


@pytest.fixture
def stopwatch(monkeypatch):
    """The clock that the budget reads. It moves only when a test says that work took time."""
    clock = SimpleNamespace(seconds=0)
    for module in (turns, budget):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


@pytest.mark.parametrize("pause", [0, 10])
def test_25_failing_records_ahead_of_5_good_ones_with_a_limit_of_25(lab, travel, pause):
    tickets(25, "bad", age=timedelta(hours=1)), tickets(5, "good")
    closing(lab, bad={f"bad{n}" for n in range(25)}, limit=25)
    assert counts(run(lab)["close_tickets"]) == {"due": 30, "failed": 25}
    travel(minutes=pause)  # Whether or not the failing ones are ready for another try.
    run(lab)
    assert refs("closed") == {f"good{n}" for n in range(5)}


def test_records_go_oldest_first(lab):
    tickets(30, "new", age=timedelta(minutes=5)), tickets(30, "old", age=timedelta(hours=1))
    seen = closing(lab, kind="each")
    run(lab)
    assert seen == [[f"{prefix}{n}"] for prefix in ("old", "new") for n in range(30)]


def test_records_with_the_same_time_are_all_reached(lab, monkeypatch):
    monkeypatch.setattr(dealer, "BULK_TURN", 4)
    Ticket.objects.update(due_at=tickets(21)[0].due_at)
    closing(lab)
    assert counts(run(lab)["close_tickets"]) == {"due": 21, "done": 21}


def test_workspaces_take_turns_with_the_longest_waiting_first(lab, monkeypatch):
    monkeypatch.setattr(dealer, "BULK_TURN", 2)
    tickets(3, "b", "bolt"), tickets(6, "a", "acme", age=timedelta(hours=1))
    seen = closing(lab)
    run(lab)
    assert seen == [["a0", "a1"], ["b0", "b1"], ["a2", "a3"], ["b2"], ["a4", "a5"]]


def test_a_big_old_backlog_does_not_use_up_the_limit(lab):
    tickets(100, "a", "acme", age=timedelta(days=1)), tickets(2, "b", "bolt")
    closing(lab, limit=10)
    assert run(lab)["close_tickets"].done == 10
    assert {"b0", "b1"} <= refs("closed")


def test_with_more_workspaces_than_the_limit_the_next_run_carries_on(lab):
    for n in range(6):
        tickets(10, f"w{n}-", f"w{n}", age=timedelta(days=10 - n))
    closing(lab, limit=2)
    for _ in range(3):
        run(lab)
    assert refs("closed") == {f"w{n}-0" for n in range(6)}


def test_the_limit_per_workspace_can_be_tuned(lab):
    tickets(5, "a", "acme"), tickets(5, "b", "bolt")
    closing(lab, limit_per_workspace=4)
    tune("lab.close_tickets", limit_per_workspace=1)
    run(lab)
    assert refs("closed") == {"a0", "b0"}


def slow_passes(lab, stopwatch, **due):
    for state, count in due.items():
        tickets(count, state, state=state)

        def slow(ticket, context):
            stopwatch.seconds += 1
            close(Ticket.objects.filter(pk=ticket.pk))

        slow.__name__ = state
        lab.each(Due(Ticket, at="due_at", when={"Ours": Q(state=state)}))(slow)


def test_every_pass_gets_its_share_of_a_bounded_run_and_the_backlog_shows(lab, stopwatch):
    slow_passes(lab, stopwatch, first=100, second=100, third=100)
    assert [counts(each) for each in run(lab).values()] == [{"due": 100, "done": 15}] * 3


def test_time_that_other_passes_leave_goes_to_the_busy_one(lab, stopwatch):
    slow_passes(lab, stopwatch, first=100, second=2, third=0)
    assert [each.done for each in run(lab).values()] == [43, 2, 0]


def test_a_drain_ignores_limits_and_budget_and_tries_each_record_once(lab, stopwatch):
    tickets(60)
    tried = []

    @lab.each(OPEN, limit=5, limit_per_workspace=2)
    def slow(ticket, context):
        stopwatch.seconds += 100
        tried.append(ticket.ref)
        assert ticket.ref != "t3"
        close(Ticket.objects.filter(pk=ticket.pk))

    assert counts(run(lab, drain=True)["slow"]) == {"due": 60, "done": 59, "failed": 1}
    assert len(tried) == len(set(tried)) == 60


def test_a_shutdown_ends_the_run_after_the_current_batch(lab):
    tickets(10)
    seen = closing(lab, kind="each")
    assert run(lab, stopping=lambda: len(seen) >= 3)["close_tickets"].done == 3
