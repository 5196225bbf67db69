"""Guarantee 3: rows are claimed with SKIP LOCKED, and the whole rule is tested again."""

import pytest
from django.db.models import Q

from sweeps import Due
from sweeps.engine.run.dealing import dealer
from sweeps.models import SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, locked_elsewhere, run
from tests.support.records.tickets import TicketFactory, closing, refs, tickets


def test_a_record_that_changed_after_it_was_selected_is_skipped(lab, meanwhile):
    tickets(3)
    seen = closing(lab)
    meanwhile(lambda: Ticket.objects.filter(ref="t1").update(state="withdrawn"))
    assert counts(run(lab)["close_tickets"]) == {"due": 3, "done": 2, "skipped": 1}
    assert (seen, refs("withdrawn")) == ([["t0", "t2"]], {"t1"})


def test_a_record_that_moved_to_another_workspace_is_not_written_from_the_old_one(lab, meanwhile):
    [other] = tickets(1, "b", "bolt", state="other")
    tickets(1)
    closing(lab)
    meanwhile(lambda: Ticket.objects.update(workspace=other.workspace))
    assert counts(run(lab)["close_tickets"]) == {"due": 1, "skipped": 1}


@pytest.mark.postgresql
def test_locked_records_are_passed_over_without_using_the_limit(lab, monkeypatch):
    monkeypatch.setattr(dealer, "BULK_TURN", 2)
    tickets(6)
    closing(lab, limit=3)
    with locked_elsewhere(Ticket.objects.filter(ref__in=["t0", "t1", "t2"])):
        assert counts(run(lab)["close_tickets"]) == {"due": 6, "done": 3, "skipped": 3}
    assert run(lab)["close_tickets"].done == 3
    assert not SweepException.objects.exists()


@pytest.mark.postgresql
def test_a_record_is_skipped_while_the_parent_that_its_rule_names_is_locked(lab):
    busy, free = tickets(2, "parent", state="other")
    for ref, parent in [("held", busy), ("free", free), ("orphan", None)]:
        TicketFactory(ref=ref, parent=parent)
    closing(lab, Due(Ticket, when={"It is open": Q(state="open")}, lock="parent"))
    with locked_elsewhere(Ticket.objects.filter(pk=busy.pk)):
        run(lab)
    assert refs("closed") == {"free", "orphan"}
