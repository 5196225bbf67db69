"""Guarantee 5: remote effects happen once. Charges are counted in the gateway's own books."""

from contextlib import ExitStack
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import InterfaceError, connection, connections

from sweeps import Call, GiveUp, Later, Service
from sweeps.models import Event, Operation, RunLock, SweepException
from sweeps.problems import Problem
from tests.lab.models import Ticket
from tests.support.gateway import charging, send
from tests.support.product import counts, in_thread, locked_elsewhere, run
from tests.support.tickets import OPEN, open_exceptions, refs, tickets

GATEWAY = Service("gateway")


@pytest.fixture
def charge(lab, gateway):
    """Declares the pass, with any of its steps replaced, and returns a function that runs it."""

    def declare(can_look_up=False, **steps):
        body = type("charge", (charging(gateway.url, can_look_up=can_look_up),), steps)
        lab.remote(OPEN, service=GATEWAY)(body)
        return lambda: counts(run(lab)["charge"])

    tickets(1)
    return declare


def test_the_key_is_committed_before_the_call_and_no_transaction_spans_it(charge, gateway):
    observed = []

    def call(self, call):
        stored = in_thread(lambda: Operation.objects.get().key)()
        observed.append((stored == call.key, connection.in_atomic_block))
        return send(gateway.url, call.key, call.request)

    assert charge(call=call)() == {"due": 1, "done": 1}
    assert (observed, gateway.charges, refs("paid")) == ([(True, False)], ["t0"], {"t0"})
    assert Operation.objects.get().answer == {"charge": 1}
    assert Event.objects.get().kind == "lab.charge"


def test_a_call_may_not_use_the_database(charge):
    charge(call=lambda self, call: Ticket.objects.count())()
    assert "may not use the database" in open_exceptions()[0].message


def test_a_lost_reply_is_sent_again_under_the_same_key(charge, gateway):
    sweep = charge()
    gateway.loses_replies = True
    assert [sweep(), sweep()] == [{"due": 1, "waiting": 1}] * 2
    gateway.loses_replies = False
    assert [sweep(), sweep()] == [{"due": 1, "done": 1}, {}]
    assert (gateway.charges, len(set(gateway.posted_keys))) == (["t0"], 1)


def test_an_unknown_outcome_is_looked_up_rather_than_sent_again(charge, gateway):
    sweep = charge(can_look_up=True)
    gateway.loses_replies = True
    sweep(), sweep()
    assert [method for method, *_ in gateway.requests] == ["POST", "GET"]
    assert refs("paid") == {"t0"}


def test_a_call_that_never_arrived_is_sent_after_the_lookup(charge, gateway):
    sweep = charge(can_look_up=True)
    gateway.down = True
    sweep()
    gateway.down = False
    sweep()
    assert [method for method, *_ in gateway.requests] == ["POST", "GET", "POST"]
    assert (gateway.charges, len(set(gateway.posted_keys))) == (["t0"], 1)


@pytest.mark.parametrize("can_look_up", [False, True])
def test_a_key_that_may_be_forgotten_is_never_sent_again(charge, gateway, travel, can_look_up):
    sweep = charge(can_look_up)
    gateway.loses_replies = True
    sweep()
    gateway.loses_replies = False
    gateway.answers.clear()
    travel(hours=25)
    sweep(), sweep()
    [exception] = open_exceptions()
    assert (gateway.charges, exception.parked) == (["t0"], True)
    assert gateway.posted_keys[0] in exception.message


def test_a_stored_answer_is_settled_later_without_another_call(charge, gateway, travel):
    faults = [RuntimeError("settle broke")]

    def settle(self, ticket, call, answer, context):
        Ticket.objects.update(state=f"charge {answer['charge']}")
        if faults:
            raise faults.pop()

    sweep = charge(settle=settle)
    assert (sweep(), refs("open")) == ({"due": 1, "failed": 1}, {"t0"})
    travel(days=2)
    assert sweep() == {"due": 1, "done": 1}
    assert (len(gateway.requests), refs("charge 1"), open_exceptions()) == (1, {"t0"}, [])


def test_settle_runs_even_if_the_record_stopped_being_due_during_the_call(charge, gateway):
    def call(self, call):
        in_thread(lambda: Ticket.objects.update(state="withdrawn"))()
        return send(gateway.url, call.key, call.request)

    charge(call=call)()
    assert refs("paid") == {"t0"}


def test_a_refusal_blames_the_record_and_only_then_is_there_a_new_key(charge, gateway, travel):
    sweep = charge()
    gateway.refuses = {"t0"}
    assert sweep() == {"due": 1, "failed": 1}
    assert open_exceptions()[0].message == "The card was declined."
    gateway.refuses = set()
    travel(minutes=2)
    sweep()
    assert (gateway.charges, len(set(gateway.posted_keys))) == (["t0"], 2)


def test_any_other_error_in_a_call_keeps_the_key(charge, gateway, travel):
    faults = [ValueError("Could not read the answer")]

    def call(self, call):
        answer = send(gateway.url, call.key, call.request)
        if faults:
            raise faults.pop()
        return answer

    sweep = charge(call=call)
    assert sweep() == {"due": 1, "failed": 1}
    travel(minutes=2)
    sweep()
    assert (gateway.charges, refs("paid")) == (["t0"], {"t0"})


def test_a_protocol_advances_one_stored_step_at_a_time(charge, gateway):
    def settle(self, ticket, call, answer, context):
        if call.step == "charge":
            gateway.down = True
            return Call("capture", {"ref": f"capture of {answer['charge']}"}, key="our-own-key")
        Ticket.objects.update(state="paid")
        return None

    sweep = charge(settle=settle)
    assert sweep() == {"due": 1, "waiting": 1}
    gateway.down = False
    assert sweep() == {"due": 1, "done": 1}
    assert gateway.charges == ["t0", "capture of 1"]
    assert gateway.posted_keys[1:] == ["our-own-key"] * 2


def test_a_protocol_that_never_ends_is_parked(charge):
    charge(settle=lambda self, ticket, call, answer, context: Call("again", call.request))()
    assert "without finishing" in open_exceptions(parked=True)[0].message


def test_a_lookup_stores_no_operation(charge, gateway):
    sweep = charge(
        prepare=lambda self, ticket, context: Call("status", "abc", lookup=True),
        call=lambda self, call: send(gateway.url, call.request),
        settle=lambda self, t, call, answer, context: Later(context.now + timedelta(hours=1), "No"),
    )
    assert [sweep(), sweep()] == [{"due": 1, "waiting": 1}] * 2
    assert (len(gateway.requests), Operation.objects.count()) == (1, 0)


def test_a_lost_run_stores_its_answer_for_the_next_run_to_apply(charge, gateway):
    def call(self, call):
        in_thread(lambda: RunLock.objects.update(token=uuid4(), expires_at=None))()
        return send(gateway.url, call.key, call.request)

    sweep = charge(call=call)
    with pytest.raises(Problem, match="lost its lock"):
        sweep()
    assert (Operation.objects.get().answer, refs("open")) == ({"charge": 1}, {"t0"})
    assert sweep() == {"due": 1, "done": 1}
    assert len(gateway.requests) == 1


def withdraw_during_an_outage(sweep, gateway):
    gateway.down = True
    sweep()
    Ticket.objects.update(state="withdrawn")
    gateway.down = False
    sweep(), sweep()


def test_a_call_that_never_arrived_is_dropped_if_its_record_was_withdrawn(charge, gateway):
    withdraw_during_an_outage(charge(can_look_up=True), gateway)
    assert (gateway.charges, SweepException.objects.count()) == ([], 0)
    assert not Operation.objects.unfinished().exists()


def test_without_a_lookup_that_call_goes_to_a_person_who_can_resolve_it(charge, gateway, sign_in):
    sweep = charge()
    withdraw_during_an_outage(sweep, gateway)
    [exception] = open_exceptions(parked=True)
    sign_in("operator").post(f"/exceptions/{exception.pk}/resolve/", {"note": "Never charged"})
    sweep()
    assert (gateway.charges, open_exceptions()) == ([], [])
    assert not Operation.objects.unfinished().exists()


def test_a_call_is_carried_through_if_preparing_it_took_the_record_out_of_the_rule(charge, gateway):
    sweep = charge(prepare=leave_the_rule)
    gateway.down = True
    sweep()
    gateway.down = False
    sweep()
    assert (gateway.charges, refs("paid")) == (["t0"], {"t0"})


def test_an_unsettled_call_of_a_deleted_record_is_shown_to_a_person(charge, gateway):
    sweep = charge()
    gateway.loses_replies = True
    sweep()
    Ticket.objects.all().delete()
    sweep(), sweep()
    assert "was deleted" in open_exceptions(parked=True)[0].message


def leave_the_rule(self, ticket, context):
    Ticket.objects.update(state="charging")
    return Call("charge", {"ref": ticket.ref})


def click(sign_in, button):
    [exception] = open_exceptions()
    url = f"/exceptions/{exception.pk}/{button}/"
    return sign_in("operator").post(url, {"note": "Checked"}, follow=True)


def test_a_refusal_that_leaves_its_record_out_of_the_rule_stays_open(charge, gateway, sign_in):
    sweep = charge(prepare=leave_the_rule)
    gateway.refuses = {"t0"}
    sweep(), sweep()
    assert "The card was declined." in open_exceptions(parked=True)[0].message
    click(sign_in, "resolve")
    sweep()
    assert (open_exceptions(), len(gateway.requests)) == ([], 1)


def test_resolving_never_discards_a_stored_answer(charge, gateway, sign_in):
    faults = [RuntimeError("settle broke")]

    def settle(self, ticket, call, answer, context):
        if faults:
            raise faults.pop()
        Ticket.objects.update(state="paid")

    sweep = charge(prepare=leave_the_rule, settle=settle)
    sweep()
    click(sign_in, "resolve")
    sweep()
    assert (gateway.charges, refs("paid")) == (["t0"], {"t0"})


def test_only_dropping_a_call_with_a_forgotten_key_lets_a_new_one_go(
    charge, gateway, sign_in, travel
):
    sweep = charge(can_look_up=True)
    gateway.down = True
    sweep()
    gateway.down = False
    travel(hours=25)
    sweep(), click(sign_in, "resolve"), sweep()
    assert gateway.charges == []
    assert "Drop the call" in sign_in().get(open_exceptions()[0].get_absolute_url()).text
    click(sign_in, "drop-call"), sweep()
    assert (gateway.charges, refs("paid"), open_exceptions()) == (["t0"], {"t0"}, [])
    assert Event.objects.get(kind="exception.call_dropped").reason == "Checked"


def test_a_call_that_is_still_being_retried_cannot_be_dropped(charge, sign_in):
    charge(call=lambda self, call: 1 / 0)()
    assert "No call with an unknown outcome" in click(sign_in, "drop-call").text
    assert Operation.objects.unfinished().count() == 1


def test_an_answer_is_settled_once_when_the_reply_to_its_commit_is_lost(charge, monkeypatch):
    database = connections["default"]
    commit, losses = database.commit, [InterfaceError("connection lost")]

    def commit_unheard():
        commit()
        if losses and in_thread(lambda: refs("paid"))():
            raise losses.pop()

    monkeypatch.setattr(database, "commit", commit_unheard)
    charge()()
    assert (losses, Ticket.objects.get().touched) == ([], 1)


@pytest.mark.postgresql
def test_a_reaction_to_parking_is_not_lost_to_a_held_row(lab):
    tickets(1)
    reacted, holders = [], [locked_elsewhere(Ticket.objects.all())]

    class charge(charging("")):
        def call(self, call):
            if holders:
                others.enter_context(holders.pop())
            raise GiveUp("No")

    lab.remote(OPEN, on_parked=lambda *_: reacted.append(True))(charge)
    with ExitStack() as others:
        assert counts(run(lab)["charge"]) == {"due": 1, "waiting": 1}
    run(lab)
    assert (reacted, len(open_exceptions(parked=True))) == ([True], 1)
