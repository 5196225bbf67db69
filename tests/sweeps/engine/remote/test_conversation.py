"""Guarantee 5: remote effects happen once. Charges are counted in the gateway's own books."""

from contextlib import ExitStack
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import InterfaceError, connection, connections

from sweeps import Call, GiveUp, Later, Service
from sweeps.models import Event, Operation, RunLock
from sweeps.problems import Problem
from tests.lab.models import Ticket
from tests.support.product import counts, in_thread, locked_elsewhere, run
from tests.support.records.tickets import OPEN, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging, send

GATEWAY = Service("gateway")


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
