"""A cause that needs a person becomes one attention item per workspace."""

from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from attention.models import Item, Kind
from sweeps import Context
from sweeps.declare.passes import find_pass
from sweeps.journal import exceptions
from tests.lab.models import Ticket
from tests.support.product import load, run, tune
from tests.support.records.attention import (
    TO_ADMINS,
    click,
    item,
    kind,
    member,
    policy,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import cart, minutes, order, payment, stock
from tests.support.records.tickets import closing, kinds, open_exceptions, tickets, unreadable_in


def owed(ref, workspace="acme"):
    void = order(ref, status="void", lines=[], payments=[payment(ref=f"p-{ref}")])
    return void | {"workspace": workspace}


def items(**filters):
    return list(Item.objects.filter(**filters).order_by("pk"))


def test_refunds_due_are_one_item_per_workspace_that_escalates_and_closes_when_they_clear(
    smtp, travel
):
    ops, _ = member(), member("boss", "admin")
    load(policy(), owed("o1"), owed("o2"), owed("o3", "bolt"))
    sweep("deliveries"), tick()
    ours, theirs = items()
    assert (ours.title, ours.workspace.slug, theirs.workspace.slug) == (
        "Refund due",
        "acme",
        "bolt",
    )
    assert smtp.told() == ["boss", "ops"]
    assert "2 open exceptions" in ops.get(ours.get_absolute_url()).text
    assert "closes by itself" in click(ops, "resolve", ours.key)

    travel(hours=17)
    tick()
    assert {each["Subject"] for each in smtp.take()} == {"[acme] Escalated: Refund due"}
    for exception in open_exceptions(workspace=ours.workspace):
        assert items(status="open") == [ours, theirs]
        ops.post(f"/exceptions/{exception.pk}/resolve/", {"note": "Refunded at the bank"})
        sweep("deliveries")
    assert items(status="open") == [theirs]

    load(owed("o4"))
    sweep("deliveries")
    assert stored(ours.key).generation == 2


def test_a_failing_record_needs_a_person_only_once_it_is_parked(lab, travel):
    tickets(3)
    closing(lab, bad={"t0", "t1"}, attempts=2)
    run(lab), sweep("deliveries")
    assert items() == []
    travel(minutes=2)
    run(lab), sweep("deliveries")
    assert [each.title for each in items()] == ["Records are parked in “close tickets”"]
    Ticket.objects.update(state="closed")
    run(lab), sweep("deliveries")
    assert [each.status for each in items()] == ["resolved"]


def test_a_brake_is_an_item_until_it_lifts(lab):
    tickets(3)
    closing(lab, brake_floor=2)
    run(lab), sweep("deliveries")
    assert [each.title for each in items(status="open")] == [
        "The brake has stopped “close tickets”"
    ]
    tune("lab.close_tickets", brake_floor=5)
    run(lab), sweep("deliveries")
    assert items(status="open") == []


def test_informational_and_snoozed_exceptions_need_nobody(travel):
    ops = member()
    load(order("lapsed", lines=[]), owed("o1"))
    run()
    ops.post(f"/exceptions/{open_exceptions(kind='refund_due')[0].pk}/snooze/", {"hours": 1})
    sweep("deliveries")
    assert (kinds(), items()) == (["refund_due", "window_expired"], [])
    travel(hours=1)
    sweep("deliveries")
    assert len(items()) == 1


def test_retiring_the_kind_turns_its_items_off():
    load(owed("o1"))
    sweep("deliveries")
    Kind.objects.update(retired=True)
    tick(), tick()
    assert [each.status for each in items()] == ["retired"]


def test_an_item_about_a_blocked_escalation_does_not_keep_its_own_cause_alive(travel):
    load(kind(**TO_ADMINS), policy(), item(due=-61))
    tick()
    travel(days=2)
    tick()
    assert (kinds(), len(items(status="open"))) == (["escalation_blocked", "nobody_to_tell"], 3)
    load(item(status="resolved"), flags=["--update"])
    tick()
    assert (kinds(), items(status="open")) == ([], [])


def test_people_are_told_even_when_the_cause_is_the_attention_sweep_failing(smtp, monkeypatch):
    member()
    load(kind(), policy(), item(due=None, expires_at=minutes(-1)))
    expire = find_pass("attention.expire_items")
    broken = replace(expire.due, when={"Unreadable": unreadable_in("acme")})
    monkeypatch.setitem(vars(expire), "due", broken)
    run("attention"), sweep("deliveries")
    [message] = smtp.take()
    assert message["Subject"].endswith("The pass “expire items” is failing")


def test_a_count_of_held_up_records_needs_a_person_only_if_it_lasts(travel):
    load(stock(), cart(expires=-30))
    tune("checkout.expire_unplaced_holds", mode="paused")
    run("reconciler"), sweep("deliveries")
    assert (kinds(), items()) == (["hold_stranded"], [])
    travel(minutes=10)
    sweep("deliveries")
    assert "“expire unplaced holds” is paused" in items()[0].details


def test_a_cause_gets_its_item_even_if_no_reminder_can_be_planned(monkeypatch):
    load(policy(), owed("o1"))
    monkeypatch.setattr("attention.actions.planning.plan_reminders", lambda *args: 1 / 0)
    run("deliveries"), run("deliveries")
    assert [each.title for each in items()] == ["Refund due"]


def test_a_cause_that_was_only_informational_gets_an_item_once_it_matters(lab):
    for ticket, severity in zip(tickets(2), ("info", "error"), strict=True):
        assert items() == []
        this, context = Ticket.objects.filter(pk=ticket.pk), Context(timezone.now())
        with transaction.atomic():
            exceptions.open_for(this, "stuck", "It is stuck.", context, severity=severity)
        sweep("deliveries")
    assert [each.kind.name for each in items()] == ["sweep_error"]
