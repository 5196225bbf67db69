"""Guarantee 1: a failing record never stops another record, workspace, pass or sweep."""

from uuid import uuid4

import pytest
from django.db import connection
from django.db.models import Q

from sweeps import Due
from sweeps.engine import isolation
from sweeps.engine.run.dealing import lines
from sweeps.models import Backoff, SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, locked_elsewhere, manage, run
from tests.support.records.tickets import OPEN, close, closing, open_exceptions, refs, tickets


@pytest.mark.parametrize("kind", ["bulk", "each"])
def test_when_the_oldest_of_50_always_fails_49_are_done_and_later_passes_run(lab, kind):
    tickets(50)
    closing(lab, bad={"t0"}, kind=kind)

    @lab.bulk(Due(Ticket, when={"It is closed": Q(state="closed")}))
    def archive(rows, context):
        rows.update(state="archived")

    results = run(lab)
    assert counts(results["close_tickets"]) == {"due": 50, "done": 49, "failed": 1}
    assert results["archive"].done == 49
    assert [exception.record_ref for exception in open_exceptions()] == ["t0"]
    assert set(Ticket.objects.filter(state="archived").values_list("touched")) == {(1,)}


def test_a_failed_batch_is_halved_instead_of_tried_one_by_one(lab):
    tickets(256)
    seen = closing(lab, bad={"t77"})
    run(lab)
    # Two tries for each of eight halvings, less the three second halves that had to hold it.
    assert (refs("open"), len(seen)) == ({"t77"}, 1 + 2 * 8 - 3)


def test_a_batch_that_fails_only_as_a_whole_blames_no_record(lab):
    tickets(8)

    @lab.bulk(OPEN)
    def choke(rows, context):
        if len(rows) > 4:
            raise ValueError("Too many at once.")
        close(rows)

    assert (counts(run(lab)["choke"]), open_exceptions()) == ({"due": 8, "done": 8}, [])


def test_a_constraint_that_fails_only_at_commit_blames_the_right_record(lab):
    tickets(10)

    @lab.bulk(OPEN)
    def orphan(rows, context):
        close(rows)
        rows.filter(ref="t4").update(parent=uuid4())

    assert counts(run(lab)["orphan"]) == {"due": 10, "done": 9, "failed": 1}
    assert [exception.record_ref for exception in open_exceptions()] == ["t4"]


def test_past_the_cap_records_are_tried_singly_after_the_other_workspaces(lab, monkeypatch):
    monkeypatch.setattr(isolation, "MOST_SPLITS", 2)
    tickets(40), tickets(3, "b", "bolt")
    bad = {f"t{n}" for n in range(0, 40, 3)}
    seen = closing(lab, bad=bad)
    assert counts(run(lab)["close_tickets"]) == {"due": 43, "done": 29, "failed": 14}
    assert refs("open") == bad == {exception.record_ref for exception in open_exceptions()}
    assert [len(batch) for batch in seen] == [40, 20, 10, 10, 20, 3] + [1] * 40


def test_a_broken_rule_is_one_exception_and_stops_no_other_pass_or_sweep(lab):
    tickets(2)
    broken = [True]

    def condition(context):
        if broken and context.run:
            raise LookupError("The rule is broken")
        return Q(state="never")

    lab.bulk(Due(Ticket, when={"Broken": condition}))(lambda rows, context: None)
    closing(lab)
    ended = manage("sweep", "lab", "checkout", "--json")
    run(lab)
    [exception] = open_exceptions()
    assert [each["status"] for each in ended.records[0]["runs"]] == ["failed", "ok"]
    assert (exception.kind, exception.workspace, refs("open")) == ("pass_failed", None, set())
    assert exception.attempts.count() == 2
    broken.clear()
    run(lab)
    assert open_exceptions() == []


def test_a_workspace_that_cannot_be_read_stops_no_other(lab, monkeypatch):
    [first] = tickets(1, "a", "acme")
    tickets(1, "b", "bolt")
    closing(lab)
    take = lines.Line.take

    def unreadable(line, count):
        if line.lane.workspace_id == first.workspace_id:
            raise ValueError("year 10000 is out of range")
        return take(line, count)

    monkeypatch.setattr(lines.Line, "take", unreadable)
    result = run(lab)["close_tickets"]
    assert (refs("closed"), result.pass_failed) == ({"b0"}, True)
    assert [exception.kind for exception in open_exceptions()] == ["pass_failed"]


@pytest.mark.parametrize(("kind", "done"), [("bulk", 3), ("each", 2)])
def test_a_date_that_python_cannot_read_stops_no_other_record(lab, kind, done):
    tickets(1, "bad"), tickets(1, "a"), tickets(1, "b", "bolt")
    junk = "-infinity" if connection.vendor == "postgresql" else "0000-00-00 00:00:00"
    connection.cursor().execute("UPDATE lab_ticket SET due_at = %s WHERE ref = 'bad0'", [junk])
    closing(lab, kind=kind)
    result = run(lab)["close_tickets"]
    assert (result.done, result.failed, result.pass_failed) == (done, 3 - done, False)


def cut_the_connection():
    connection.cursor().execute("RESET ROLE; SELECT pg_terminate_backend(pg_backend_pid())")


@pytest.mark.postgresql
def test_a_lost_connection_is_retried_and_blames_no_record(lab):
    tickets(5)
    sizes = []

    @lab.bulk(OPEN)
    def close_tickets(rows, context):
        close(rows)
        sizes.append(rows.count())
        if len(sizes) < 3:
            cut_the_connection()

    assert counts(run(lab)["close_tickets"]) == {"due": 5, "done": 5}
    assert (sizes, set(Ticket.objects.values_list("touched"))) == ([5, 5, 5], {(1,)})
    assert not SweepException.objects.exists()


@pytest.mark.postgresql
def test_a_record_that_always_loses_the_connection_stops_no_other(lab):
    tickets(4)

    @lab.bulk(OPEN)
    def close_tickets(rows, context):
        if rows.filter(ref="t0").exists():
            cut_the_connection()
        close(rows)

    assert counts(run(lab)["close_tickets"]) == {"due": 4, "done": 3, "waiting": 1}
    assert (Backoff.objects.get().failures, open_exceptions()) == (0, [])


@pytest.mark.postgresql
def test_a_row_that_someone_holds_for_long_delays_only_the_record_that_needs_it(lab):
    tickets(4)
    [shared] = tickets(1, "shared", state="other")

    @lab.bulk(OPEN)
    def close_tickets(rows, context):
        close(rows)
        if rows.filter(ref="t1").exists():
            Ticket.objects.filter(pk=shared.pk).update(touched=1)

    with locked_elsewhere(Ticket.objects.filter(pk=shared.pk)):
        assert counts(run(lab)["close_tickets"]) == {"due": 4, "done": 3, "waiting": 1}
    assert counts(run(lab)["close_tickets"]) == {"due": 1, "done": 1}
    assert not SweepException.objects.exists()
