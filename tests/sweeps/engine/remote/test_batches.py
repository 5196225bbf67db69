"""Records are prepared and settled together, with every guarantee of one at a time."""

import time
from contextlib import ExitStack

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sweeps import Call, Later, Service, Unavailable
from sweeps.db.retries import DatabaseUnavailable
from sweeps.engine import crashes
from sweeps.engine.remote import exchange, pipeline
from sweeps.engine.remote.batches import Batch
from sweeps.journal import events
from sweeps.models import Event, Operation
from tests.lab.models import Ticket
from tests.support.product import counts, in_thread, locked_elsewhere, run
from tests.support.records.tickets import OPEN, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging

WIDE = Service("gateway", concurrency=16)


@pytest.fixture(autouse=True)
def sizes(monkeypatch):
    """The size and the number of statements of each batch. Each is settled whole."""
    monkeypatch.setattr(pipeline, "SETTLE_WITHIN_SECONDS", 60)
    seen = {"prepare": [], "settle": []}

    def counting(step, batches):
        def count(self, records):
            batches.append((len(records), 0))
            with CaptureQueriesContext(connection) as statements:
                step(self, records)
            batches[-1] = (len(records), len(statements))

        return count

    for name, batches in seen.items():
        monkeypatch.setattr(Batch, name, counting(getattr(Batch, name), batches))
    return seen


@pytest.fixture
def charge_many(lab, gateway):
    def declare(**steps):
        lab.remote(OPEN, service=WIDE)(type("charge", (charging(gateway.url),), steps))
        return lambda: counts(run(lab)["charge"])

    tickets(10)
    return declare


@pytest.mark.parametrize("is_lookup", [False, True])
def test_the_statements_of_a_batch_do_not_depend_on_its_size(lab, sizes, is_lookup):
    @lab.remote(OPEN, service=Service("gateway", concurrency=128))
    class charge:
        def prepare_all(self, records, context):
            return [Call("charge", each.ref, lookup=is_lookup) for each in records]

        def call(self, call):
            return call.request

        def settle_all(self, batch, context):
            Ticket.objects.filter(ref__in=[each.answer for each in batch]).update(state="paid")
            return [None] * len(batch)

    for count in (1, 120):
        tickets(count, f"of{count}-")
        assert counts(run(lab)["charge"]) == {"due": count, "done": count}
    for batches in sizes.values():
        assert max(batches)[0] > 20
        assert min(batches) == (1, max(batches)[1])


def test_a_record_whose_prepare_fails_is_isolated(charge_many, gateway, sizes):
    def prepare(self, ticket, context):
        return Call("charge", {"ref": ticket.ref, "bad": 1 / (ticket.ref != "t6")})

    assert charge_many(prepare=prepare)() == {"due": 10, "done": 9, "failed": 1}
    assert [each.record_ref for each in open_exceptions()] == ["t6"]
    assert (len(gateway.requests), Operation.objects.count(), max(sizes["prepare"])[0]) == (9, 9, 9)


def test_a_record_whose_settle_fails_is_isolated_and_keeps_its_answer(charge_many, gateway, sizes):
    def settle(self, ticket, call, answer, context):
        Ticket.objects.filter(pk=ticket.pk).update(state="paid")
        assert ticket.ref != "t6"

    assert charge_many(settle=settle)() == {"due": 10, "done": 9, "failed": 1}
    assert (refs("open"), len(gateway.requests)) == ({"t6"}, 10)
    assert Operation.objects.unfinished().get().answer is not None
    assert max(sizes["settle"])[0] > 1


@pytest.mark.postgresql
def test_an_answer_that_cannot_be_stored_fails_only_its_record(charge_many):
    sweep = charge_many(call=lambda self, call: "\0" if call.request["ref"] == "t6" else "fine")
    assert (sweep(), refs("open")) == ({"due": 10, "done": 9, "failed": 1}, {"t6"})


@pytest.mark.postgresql
def test_a_row_that_somebody_holds_keeps_only_its_own_answer_waiting(charge_many):
    def call(self, call):
        if call.request["ref"] == "t6":
            in_thread(lambda: others.enter_context(holder))()

    holder = locked_elsewhere(Ticket.objects.filter(ref="t6"))
    sweep = charge_many(call=call)
    with ExitStack() as others:
        assert sweep() == {"due": 10, "done": 9, "waiting": 1}
    assert (sweep(), open_exceptions()) == ({"due": 1, "done": 1}, [])


def test_one_records_event_does_not_hide_that_the_next_wrote_none(charge_many):
    def settle(self, ticket, call, answer, context):
        Ticket.objects.filter(pk=ticket.pk).update(state="paid")
        if ticket.ref in ("t1", "t2", "t3"):
            events.record_one(ticket, "ticket.paid", context)

    charge_many(settle=settle)()
    assert sorted(Event.objects.values_list("record_ref", "kind")) == [
        (f"t{n}", "ticket.paid" if n in (1, 2, 3) else "lab.charge") for n in range(10)
    ]


def test_a_record_that_an_earlier_prepare_dealt_with_is_not_sent(charge_many, gateway):
    def prepare(self, ticket, context):
        if ticket.ref == "t3":
            Ticket.objects.filter(ref="t4").update(state="bundled")
        return Call("charge", {"ref": ticket.ref})

    assert charge_many(prepare=prepare)() == {"due": 10, "done": 9, "skipped": 1}
    assert "t4" not in gateway.charges


def test_each_record_keeps_its_own_instance_of_the_class_and_its_own_outcome(charge_many):
    def prepare(self, ticket, context):
        self.ref = ticket.ref
        return Call("charge", {"ref": ticket.ref})

    def settle(self, ticket, call, answer, context):
        if ticket.ref == "t2":
            return Later(context.now, "Not yet.")
        if ticket.ref == "t5" and call.step == "charge":
            return Call("capture", {"ref": "again"})
        Ticket.objects.filter(pk=ticket.pk).update(state=f"paid {self.ref}")
        return None

    assert charge_many(prepare=prepare, settle=settle)() == {"due": 10, "done": 9, "waiting": 1}
    assert all(each.state == f"paid {each.ref}" for each in Ticket.objects.exclude(ref="t2"))


def test_a_settle_that_is_repeated_gets_the_stored_answer_again(charge_many):
    def settle(self, ticket, call, answer, context):
        Ticket.objects.filter(pk=ticket.pk).update(state="paid", touched=answer.pop("id", 0))
        assert ticket.ref != "t9"

    charge_many(call=lambda self, call: {"id": 7}, settle=settle)()
    assert set(Ticket.objects.exclude(ref="t9").values_list("state", "touched")) == {("paid", 7)}


@pytest.mark.parametrize("is_set_based", [False, True])
def test_a_call_that_an_outage_kept_from_being_sent_is_not_stored_as_sent(lab, is_set_based):
    sent = []

    def call(self, call):
        sent.append(call.key)
        if len(sent) > 1:
            raise Unavailable("It is down.", outage=True)

    class together:
        def prepare_all(self, records, context):
            return [Call("charge") for _ in records]

        def settle_all(self, batch, context):
            return [Later(context.now, "Noted.")] * len(batch)

    body = type("charge", (together if is_set_based else charging(""),), {"call": call})
    lab.remote(OPEN, service=Service("gateway", concurrency=4))(body)
    tickets(30), run(lab)
    assert {each.key for each in Operation.objects.filter(is_unsent=False)} == set(sent)


@pytest.mark.parametrize("at_least_once", [False, True])
def test_a_second_step_that_waited_too_long_is_still_sent_once_as_a_first_try(
    lab, monkeypatch, at_least_once
):
    monkeypatch.setattr(exchange, "LONGEST_QUEUE_SECONDS", 0.05)
    sent = []

    @lab.remote(OPEN, service=Service("gateway", concurrency=2, at_least_once=at_least_once))
    class charge:
        def prepare_all(self, records, context):
            return [Call("find", each.ref, lookup=True) for each in records]

        def call(self, call):
            if call.step == "charge":
                sent.append((call.request, call.repeat)), time.sleep(0.15)

        def settle_all(self, batch, context):
            for each in batch:
                Ticket.objects.filter(pk=each.record.pk).update(state=each.call.step)
            return [Call("charge", t.ref) if call.lookup else None for t, call, _ in batch]

    tickets(8)
    assert counts(run(lab)["charge"]) == {"due": 8, "done": 8}
    assert sorted(sent) == [(f"t{n}", False) for n in range(8)]


def test_a_failure_to_note_the_records_in_progress_is_reported_as_itself(charge_many, monkeypatch):
    def fail(**_):
        raise DatabaseUnavailable("The disk is full.")

    monkeypatch.setattr(crashes, "_store_in_progress", fail)
    assert charge_many()() == {"due": 10}
    assert [each.message for each in open_exceptions()] == ["The disk is full."]
