import subprocess
import sys
from datetime import date, timedelta

import pytest
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from sweeps import Due, Service, Sweep, register
from sweeps.checks import check_declarations
from sweeps.declare import registry
from sweeps.declare.passes import find_pass
from sweeps.models import Event
from sweeps.scheduling.settings import CurrentSettings
from tests.lab.models import Loan, Ticket
from tests.support.product import counts, run, tune
from tests.support.records.tickets import (
    OPEN,
    TicketFactory,
    WorkspaceFactory,
    close,
    closing,
    open_exceptions,
    refs,
    tickets,
)

IS_OPEN = {"It is open": Q(state="open")}


def test_importing_sweeps_needs_no_settings_and_loads_no_models():
    probe = "import sweeps, sys; sys.exit('sweeps.models' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], env={}).returncode == 0


def test_a_record_is_due_once_its_time_and_grace_have_passed(lab):
    tickets(1, "old", age=timedelta(minutes=11))
    tickets(1, "recent", age=timedelta(minutes=9))
    TicketFactory(ref="timeless", due_at=None)
    closing(lab, Due(Ticket, at="due_at", after=timedelta(minutes=10), when=IS_OPEN))
    run(lab)
    assert refs("closed") == {"old0"}


def test_the_quick_look_for_work_follows_the_clock(lab):
    tickets(1, age=timedelta(minutes=9))
    closing(lab, Due(Ticket, at="due_at", after=timedelta(minutes=10), when=IS_OPEN))
    pass_, now = find_pass("lab.close_tickets"), timezone.now()
    contexts = [CurrentSettings().context(pass_, now + timedelta(minutes=n)) for n in (0, 2)]
    assert [pass_.due.may_match(each) for each in contexts] == [False, True]


def test_a_tuned_grace_period_replaces_the_declared_one(lab):
    tickets(1, age=timedelta(minutes=5))
    closing(lab, Due(Ticket, at="due_at", after=timedelta(hours=1), when=IS_OPEN))
    tune("lab.close_tickets", after=timedelta(0))
    assert run(lab)["close_tickets"].done == 1


def test_time_grace_and_conditions_can_be_expressions_and_functions(lab):
    parent, childless = tickets(2, age=timedelta(hours=2))
    TicketFactory(ref="child", parent=parent, due_at=None)
    has_children = Exists(Ticket.objects.filter(parent=OuterRef("pk")))
    due = Due(
        Ticket,
        at=Coalesce("due_at", "parent__due_at") + timedelta(minutes=30),
        after=lambda context: timedelta(minutes=30),
        when={**IS_OPEN, "It has no children": lambda context: ~has_children},
    )
    closing(lab, due)
    run(lab)
    assert refs("closed") == {childless.ref, "child"}


def test_a_rule_without_a_time_has_no_lateness(lab):
    tickets(30)
    closing(lab, Due(Ticket, when=IS_OPEN), kind="each")
    result = run(lab)["close_tickets"]
    assert (counts(result), result.oldest_due_at) == ({"due": 30, "done": 30}, None)


def test_a_bulk_pass_gets_one_workspace_at_a_time_filtered_only_by_id(lab):
    tickets(2, "a", "acme"), tickets(2, "b", "bolt"), tickets(1, "n", None)
    batches = []

    @lab.bulk(OPEN)
    def close_tickets(rows, context):
        close(rows)
        batches.append({ticket.ref for ticket in rows})  # They still match once changed.

    run(lab)
    assert batches == [{"a0", "a1"}, {"b0", "b1"}, {"n0"}]


def test_the_engine_audits_a_pass_that_writes_no_events_even_if_it_deletes(lab):
    [ticket] = tickets(1)

    @lab.each(OPEN)
    def shred(ticket, context):
        ticket.delete()

    result = run(lab)["shred"]
    event = Event.objects.get()
    assert (event.kind, event.actor, event.run_id) == ("lab.shred", "system", result.run_id)
    assert (event.record_ref, event.record_id) == ("t0", ticket.pk.hex)
    assert event.workspace == ticket.workspace


def test_text_keys_dates_and_slugs_work_like_any_other(lab):
    WorkspaceFactory(slug="north"), WorkspaceFactory(slug="south", observing=True)
    last_week = date.today() - timedelta(days=7)  # noqa: DTZ011
    for code, branch in [("it's", "north"), ("bad", "north"), ("s", "south"), ("x", "nowhere")]:
        Loan.objects.create(code=code, branch=branch, due_on=last_week)

    @lab.bulk(Due(Loan, at="due_on", when={"Not recalled": Q(recalled=False)}))
    def recall(loans, context):
        assert not loans.filter(code="bad").exists()
        loans.update(recalled=True)

    first = run(lab)["recall"]
    assert {loan.code for loan in Loan.objects.filter(recalled=True)} == {"it's", "x"}
    assert first.oldest_due_at.date() == last_week
    assert [(e.record_ref, e.workspace.slug) for e in open_exceptions()] == [("bad", "north")]
    assert counts(run(lab)["recall"]) == {"due": 2, "waiting": 1}


def test_a_pass_whose_service_is_not_configured_is_left_out(lab):
    tickets(2)
    seen = closing(lab, service=Service("post", configured=lambda: False))
    result = run(lab)["close_tickets"]
    assert (result.status, counts(result), seen) == ("unconfigured", {"due": 2}, [])


def test_the_products_own_declarations_pass_the_checks():
    assert check_declarations() == []


def nothing(records, context):
    pass


async def asynchronous(records, context):
    pass


class Unsettled:
    prepare = call = settle = nothing


BAD = {
    "Cannot resolve keyword 'due'": lambda s: s.bulk(Due(Ticket, at="due"))(nothing),
    "must be a date or a time": lambda s: s.bulk(Due(Ticket, at=F("ref")))(nothing),
    "Cannot resolve keyword 'x'": lambda s: s.bulk(Due(Ticket, when={"": Q(x=1)}))(nothing),
    "Use Exists": lambda s: s.bulk(Due(Ticket, when={"": Q(children__state="a")}))(nothing),
    "`lock` must name a foreign key": lambda s: s.bulk(Due(Ticket, lock="children"))(nothing),
    "function of two arguments": lambda s: s.each(OPEN)(lambda ticket: None),
    "plain function": lambda s: s.each(OPEN)(asynchronous),
    "`settle` takes 4 arguments": lambda s: s.remote(OPEN)(Unsettled),
    "`limit` must be a whole number": lambda s: s.bulk(OPEN, limit=0)(nothing),
    "`on_parked` takes three": lambda s: s.bulk(OPEN, on_parked=nothing)(nothing),
    "`severity` must be one of": lambda s: s.watch(OPEN, kind="k", severity="dire")(nothing),
    "Two passes are named nothing": lambda s: [s.bulk(OPEN)(nothing), s.each(OPEN)(nothing)],
    "Two sweeps have this name": lambda s: Sweep("lab", every=s.every),
    "lowercase letters": lambda s: Sweep("a.b", every=s.every),
    "whole minutes": lambda s: Sweep("quick", every=timedelta(seconds=90)),
    "Cannot resolve keyword 'title'": lambda s: register(Loan, ref="title"),
    "has no field named 'price'": lambda s: register(Loan, value=("price", "code")),
}


@pytest.mark.parametrize("complaint", BAD)
def test_a_bad_declaration_fails_the_system_checks(lab, monkeypatch, complaint):
    monkeypatch.setitem(registry.registered, Loan, registry.registered[Loan])
    BAD[complaint](lab)
    assert complaint in " ".join(error.msg for error in check_declarations())


def test_the_context_carries_the_time_the_run_and_tuned_settings(lab):
    tickets(1)
    tune("lab.look", attempts=9)
    contexts = []

    @lab.bulk(OPEN, limit=7)
    def look(rows, context):
        contexts.append(context)
        close(rows)

    record = run(lab)["look"].run
    [context] = contexts
    assert (context.run, context.actor) == (record, "system")
    assert (context.settings.limit, context.settings.attempts) == (7, 9)
    assert record.started_at <= context.now <= timezone.now()
