from datetime import timedelta

from django.utils import timezone

from sweeps import GiveUp, Later
from sweeps.models import Attempt, Backoff, Cause, Event, SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, run
from tests.support.records.tickets import OPEN, close, closing, open_exceptions, refs, tickets


def test_a_failure_rolls_back_and_opens_an_exception_with_its_traceback(lab):
    tickets(1)
    closing(lab, bad={"t0"})
    result = run(lab)["close_tickets"]
    [exception] = open_exceptions()
    assert (result.status, result.pass_failed, refs("open")) == ("failed", False, {"t0"})
    assert (exception.kind, exception.record_ref) == ("record_failed", "t0")
    assert exception.message == "Ticket t0 is spoiled"
    assert "in close_tickets" in exception.attempts.get().traceback
    assert not Event.objects.exists()


def test_a_failing_record_backs_off_ever_longer_then_parks(lab, travel):
    tickets(1)
    seen = closing(lab, bad={"t0"})
    tried_at = []
    for minute in range(40):
        before = len(seen)
        run(lab)
        tried_at += [minute] * (len(seen) - before)
        travel(seconds=61)
    [exception] = open_exceptions()
    assert tried_at == [0, 1, 3, 7, 15]
    assert (exception.parked, exception.attempts.count()) == (True, 5)


def test_success_closes_the_exception_and_forgets_the_backoff(lab, travel):
    tickets(1)
    bad = {"t0"}
    closing(lab, bad=bad)
    run(lab)
    bad.clear()
    travel(minutes=2)
    assert counts(run(lab)["close_tickets"]) == {"due": 1, "done": 1}
    assert SweepException.objects.get().resolution == "Repaired."
    assert [each.succeeded for each in Attempt.objects.order_by("pk")] == [False, True]
    assert not Backoff.objects.exists()


def test_a_parked_record_that_stops_being_due_closes_its_exception(lab):
    tickets(2)
    closing(lab, bad={"t0", "t1"}, attempts=1)
    run(lab)
    Ticket.objects.filter(ref="t0").update(state="withdrawn")
    Ticket.objects.filter(ref="t1").delete()
    run(lab)
    assert [e.resolution for e in SweepException.objects.all()] == [
        "The record is no longer due."
    ] * 2
    assert not Backoff.objects.exists()


def test_giving_up_parks_at_once(lab, travel):
    tickets(1)
    seen = closing(lab, bad={"t0"}, error=GiveUp("The address does not exist."))
    run(lab)
    travel(days=2)
    assert counts(run(lab)["close_tickets"]) == {"due": 1, "waiting": 1}
    assert (len(seen), open_exceptions()[0].parked) == (1, True)


def test_later_commits_and_waits_without_penalty(lab, travel):
    tickets(1)

    @lab.each(OPEN, attempts=1)
    def poll(ticket, context):
        ticket.touched += 1
        ticket.state = "closed" if ticket.touched == 3 else "open"
        ticket.save()
        return Later(context.now + timedelta(minutes=10), "Not yet") if ticket.touched < 3 else None

    progress = []
    for _ in range(5):
        progress.append((counts(run(lab)["poll"]), Ticket.objects.get().touched))
        travel(minutes=6)
    waiting = {"due": 1, "waiting": 1}
    assert progress[:4] == [(waiting, 1), (waiting, 1), (waiting, 2), (waiting, 2)]
    assert progress[4] == ({"due": 1, "done": 1}, 3)
    assert not SweepException.objects.exists()


def test_later_with_a_time_in_the_past_waits_for_the_next_run(lab):
    tickets(3)
    calls = []

    @lab.bulk(OPEN)
    def dither(rows, context):
        calls.append(rows.count())
        return Later(timezone.now() - timedelta(days=1), "Soon")

    assert counts(run(lab, drain=True)["dither"]) == {"due": 3, "waiting": 3}
    assert calls == [3]


def test_done_that_leaves_a_record_due_is_a_failure(lab):
    tickets(4)

    @lab.bulk(OPEN)
    def careless(rows, context):
        close(rows.exclude(ref="t2"))

    assert counts(run(lab)["careless"]) == {"due": 4, "done": 3, "failed": 1}
    [exception] = open_exceptions()
    assert exception.record_ref == "t2"
    assert "still due" in exception.message


def test_a_pass_can_react_to_parking(lab, travel):
    tickets(1)

    def escalate(ticket, error, context):
        Ticket.objects.filter(pk=ticket.pk).update(state=type(error).__name__)

    closing(lab, bad={"t0"}, attempts=2, on_parked=escalate)
    run(lab)
    assert refs("open") == {"t0"}
    travel(minutes=2)
    run(lab)
    assert refs("ValueError") == {"t0"}


def test_a_broken_reaction_does_not_hide_the_failure(lab):
    tickets(1)
    closing(lab, bad={"t0"}, attempts=1, on_parked=lambda ticket, error, context: 1 / 0)
    run(lab)
    [exception] = open_exceptions()
    assert exception.parked
    assert "on_parked failed too: division by zero" in exception.attempts.get().traceback


def test_exceptions_with_one_cause_are_grouped_per_workspace_with_totals(lab):
    tickets(3, "a", "acme"), tickets(1, "b", "bolt")
    closing(lab, bad={"a0", "a1", "a2", "b0"})
    run(lab)
    Ticket.objects.filter(ref="a0").delete()
    run(lab)
    totals = Cause.objects.order_by("pk").values_list("workspace__slug", "open_count", "total")
    assert list(totals) == [("acme", 2, 3), ("bolt", 1, 1)]
    assert Cause.objects.first().pattern == "Ticket … is spoiled"


def test_a_different_error_moves_the_exception_to_its_new_cause(lab, travel):
    tickets(1)
    errors = [KeyError("postcode"), ValueError("No address")]

    @lab.each(OPEN)
    def fail(ticket, context):
        raise errors.pop()

    run(lab)
    travel(minutes=2)
    run(lab)
    causes = Cause.objects.order_by("pk").values_list("error_type", "open_count")
    assert list(causes) == [("ValueError", 0), ("KeyError", 1)]
    assert len(open_exceptions()) == 1


def test_an_error_that_cannot_be_printed_or_stored_is_still_reported(lab):
    class Unprintable(Exception):
        def __str__(self):
            raise TypeError

    tickets(3)
    errors = {"t0": Unprintable(), "t1": ValueError("\0\ud800" + "x" * 10**6), "t2": KeyError()}

    @lab.each(OPEN)
    def fail(ticket, context):
        raise errors[ticket.ref]

    assert run(lab)["fail"].failed == 3
    assert all(0 < len(exception.message) < 2100 for exception in open_exceptions())
