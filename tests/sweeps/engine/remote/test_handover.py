"""Calls whose record has changed meanwhile, and calls that a person takes over."""

from sweeps import Call, Service
from sweeps.models import Event, Operation, SweepException
from tests.lab.models import Ticket
from tests.support.records.tickets import open_exceptions, refs

GATEWAY = Service("gateway")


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
