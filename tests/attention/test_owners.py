"""An item and its exceptions have one owner, who is told once and keeps them when they recur."""

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from attention.models import Item
from sweeps import Due
from sweeps.models import BulkAction, Cause, Event, Membership
from tests.lab.models import Ticket
from tests.support.product import export, load, run, serve, told
from tests.support.records.attention import (
    TO_ADMINS,
    click,
    item,
    kind,
    member,
    policy,
    report,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes, order, payment
from tests.support.records.tickets import open_exceptions, tickets

NOT_COPIED = ("workspace", "exception", "event")


def owe(*refs, **more):
    load(
        *(order(ref, status="void", lines=[], payments=[payment(ref=ref)], **more) for ref in refs)
    )


def assign(client, exception, owner):
    return told(client, f"{exception.get_absolute_url()}assign/", {"owner": owner})


def owners():
    """Those of the open exceptions, and of the open items."""
    return [each.owner for each in (*open_exceptions(), *Item.objects.filter(Item.OPEN))]


def subjects(smtp):
    return sorted((each["To"].partition("@")[0], each["Subject"]) for each in smtp.take())


@pytest.fixture
def team():
    ops, _ = member(), member("ann")
    load(kind(**TO_ADMINS), policy())
    return ops


def test_assigning_an_exception_or_its_item_assigns_both_and_tells_the_owner_once(smtp, team):
    owe("o1", "o2")
    tick(), smtp.take()
    assign(team, open_exceptions()[0], "ann")
    assert owners() == ["ann"] * 3
    tick(), assign(team, open_exceptions()[1], "ann"), tick()
    assert subjects(smtp) == [("ann", "[acme] Assigned to you: Refund due")]

    click(team, "assign", Item.objects.get().key, owner="ops")
    tick()
    assert (owners(), smtp.take()) == (["ops"] * 3, [])
    assert "o2" in team.get("/exceptions/?mine=on").text
    assert "Cause assigned" in team.get(open_exceptions()[1].get_absolute_url()).text


@pytest.mark.parametrize("is_unassigned", [False, True])
def test_a_cause_keeps_its_owner_when_it_recurs_and_only_they_are_told(smtp, team, is_unassigned):
    owe("o1")
    assign(team, open_exceptions()[0], "ann")
    tick()
    assert (owners(), smtp.told()) == (["ann"] * 2, ["ann"])
    team.post(f"{open_exceptions()[0].get_absolute_url()}resolve/", {"note": "Paid"})
    tick(), owe("o2")
    if is_unassigned:
        assign(team, open_exceptions()[0], "")
    tick(), tick()
    expected = ([""] * 2, ["ann", "ops"]) if is_unassigned else (["ann"] * 2, ["ann"])
    assert (owners(), smtp.told()) == expected


def test_a_closed_exception_keeps_the_owner_that_it_had(team, api):
    owe("o1", "o2")
    first, second = open_exceptions()
    assign(team, first, "ops")
    team.post(f"{first.get_absolute_url()}resolve/", {"note": "Paid"})
    assign(team, second, "ann")
    assert [each["owner"] for each in export("--type=exception")] == ["ops", "ann"]
    listed = [api.read("/exceptions", owner=name)["data"] for name in ("ops", "ann")]
    assert [[each["id"] for each in page] for page in listed] == [[first.pk], [second.pk]]
    assert first.get_absolute_url() in team.get("/exceptions/?mine=on&show=closed").text


def test_an_exception_keeps_its_owner_when_its_error_changes(lab, team, travel):
    errors = iter([KeyError("first"), ValueError("second")])

    @lab.each(Due(Ticket))
    def fail(ticket, context):
        raise next(errors)

    tickets(1), run(lab)
    assign(team, open_exceptions()[0], "ann")
    travel(minutes=2), run(lab)
    assert (owners(), Cause.objects.count()) == (["ann"], 2)


def test_an_item_with_no_due_time_is_told_of_and_recurs_with_its_owner(smtp, team):
    bo = member("bo")
    report(audience=["role:admin"])
    click(team, "assign", owner="bo")
    tick(), tick()
    assert "Chase it" in bo.get("/attention/").text
    assert "Chase it" in bo.get("/attention/?show=assigned").text
    click(bo, "resolve"), report(), tick(), tick()
    assert subjects(smtp) == [("bo", "[acme] Assigned to you: Chase it")] * 2


def test_an_owned_item_ends_anothers_acknowledgment_and_still_escalates(smtp, team, travel):
    member("boss", "admin"), load(item())
    click(team, "acknowledge"), click(team, "assign", owner="ann"), tick()
    assert (stored().acknowledged_by, smtp.told()) == ("", ["ann"])
    travel(hours=1), tick()
    assert smtp.told() == ["ann", "boss", "ops"]


def test_only_those_who_can_act_in_the_workspace_can_own(team, api, sign_in):
    root = sign_in()
    member("viewer", "viewer"), member("abroad", workspace="bolt"), member("off", is_active=False)
    owe("o1"), report()
    paths = ("/attention-items/k/assign", f"/exceptions/{open_exceptions()[0].pk}/assign")
    for name in ("viewer", "abroad", "off", "nobody", "token:shop", root.user.username):
        assert "is not an operator" in click(team, "assign", owner=name)
        assert [api.refusal(path, owner=name) for path in paths] == ["conflict"] * 2
    assert [api.post(path, owner="ann")["owner"] for path in paths] == ["ann"] * 2
    for path in ("/attention-items", "/exceptions"):
        assert [len(api.read(path, owner=name)["data"]) for name in ("ann", "ops")] == [1, 0]
    assert "has changed since" in click(team, "assign", owner="ops", shown="")
    click(root, "assign", owner=root.user.username), sweep()
    assert stored().owner == root.user.username


@pytest.mark.parametrize(
    "leave",
    [
        lambda: Membership.objects.filter(user__username="ann").delete(),
        lambda: Membership.objects.filter(user__username="ann").update(role="viewer"),
        lambda: User.objects.filter(username="ann").update(is_active=False),
    ],
    ids=["removed", "demoted", "deactivated"],
)
def test_the_work_of_an_owner_who_leaves_returns_to_the_audience(smtp, team, leave):
    owe("o1"), load(item())
    assign(team, open_exceptions()[0], "ann"), click(team, "assign", owner="ann")
    tick(), leave()
    assert smtp.told() == ["ann"]
    tick()
    [message] = smtp.take()
    assert (owners(), message["To"]) == ([""] * 3, "ops@example.com")
    assert message["Subject"] == "[acme] 2 items need you"


def test_a_bulk_assignment_is_one_email(smtp, team):
    owe("o1", "o2", "o3")
    tick(), smtp.take()
    page = team.post(reverse("sweeps:freeze"), {"verb": "assign"}).url
    assert '<option value="ann"' in team.get(page).text
    assert "is not an operator" in told(team, f"{page}start/", {"owner": "nobody"})
    told(team, f"{page}start/", {"owner": "ann"}), serve("housekeeping"), tick()
    assert (owners(), smtp.told()) == (["ann"] * 4, ["ann"])
    assert {each.outcome for each in BulkAction.objects.get().items.all()} == {"done"}
    assert Event.objects.get(kind="cause.assigned").actor == "ops"


def test_owners_are_exported_and_imported(team):
    owe("o1"), assign(team, open_exceptions()[0], "ann"), tick()
    assert [each["owner"] for each in export("--type=exception")] == ["ann"]
    copied = [each | {"workspace": "bolt"} for each in export() if each["type"] not in NOT_COPIED]
    member("ann", workspace="bolt"), load(*copied), tick()
    assert owners() == ["ann"] * 4

    assert "'gone' is no active operator" in load(item(owner="gone", due_at=minutes(60))).out
    tick()
    assert stored().owner == ""
    assert "gone is not an operator" in load(item(owner="gone"), flags=["--update"]).out
    load(item(owner="ann"), flags=["--update"])
    assert stored().owner == "ann"
