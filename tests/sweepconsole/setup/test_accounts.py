"""What is a person's follows a rename of their account, and ends when it is deleted."""

import pytest
from django.contrib.auth.models import Permission, User

from attention.models import Audience, Holder, Item, Kind, Mailbox, Snooze
from sweeps.models import Cause, Event, Invitation, Token
from tests.support.forms import opened
from tests.support.product import ApplicationClient, load, run, tune
from tests.support.records import attention
from tests.support.records.commerce import grant

ACME = "/settings/workspaces/acme/"


@pytest.fixture
def ann():
    """An admin who is named in every place that can name a person."""
    client = attention.member("ann", "admin")
    load(
        attention.kind(escalate_after="1 hour", escalate_to="person:ann"),
        attention.policy(),
        attention.duty(holders=["ann"]),
        attention.duty("shared", holders=["ann", "anna"]),
        attention.item(audience=["person:ann"]),
        grant("held"),
    )
    attention.sweep()
    attention.click(client, "acknowledge")
    attention.click(client, "snooze", hours=4)
    tune("checkout.expire_grants", brake_floor=0)
    run()
    Item.objects.update(owner="ann")
    Cause.objects.update(owner="ann", acknowledged_by="ann")
    client.post(f"{ACME}tokens/", {"name": "shop", "access": "read"})
    client.link = client.post(f"{ACME}members/", {"name": "Bo", "role": "admin"}).context["link"]
    return client


def names():
    columns = {Invitation: "created_by", Item: "owner", Cause: "acknowledged_by"}
    columns |= {Holder: "person", Snooze: "person"}
    found = {model: set(model.objects.values_list(c, flat=True)) for model, c in columns.items()}
    return [*found.values(), {attention.stored().acknowledged_by, Cause.objects.get().owner}]


def test_a_rename_takes_everything_along_even_by_staff_from_no_workspace(ann, sign_in):
    staff = sign_in("staff")
    staff.user.user_permissions.add(Permission.objects.get(codename="change_user"))
    opened(staff, f"/admin/auth/user/{ann.user.pk}/change/", "email").save(username="anna")
    assert names() == [{"anna"}] * 6
    assert (Token.objects.get().created_by, Mailbox.objects.get().person) == ("anna", "anna")
    assert Audience.objects.get().target == Kind.objects.get().escalate_to == "person:anna"
    assert ApplicationClient().get(ann.link).status_code == 200
    assert Event.objects.get(kind="member.renamed").payload == {"username": ["ann", "anna"]}


def test_a_new_account_inherits_nothing_from_a_deleted_one_with_its_name(ann, sign_in):
    sign_in().post(f"/admin/auth/user/{ann.user.pk}/delete/", {"post": "yes"})
    attention.member("ann", "admin")
    assert names() == [set(), {""}, {""}, {"anna"}, set(), {""}]
    assert ApplicationClient().get(ann.link).status_code == 404
    audited = Event.objects.filter(reason="The account ann was deleted.")
    assert set(audited.values_list("kind", flat=True)) == {
        *("invitation.withdrawn", "cause.unassigned", "item.unassigned", "item.handed_back"),
        *("responsibility.vacated", "member.removed"),
    }


def test_a_link_that_no_longer_works_is_not_listed(sign_in):
    leaver, admin = sign_in("admin"), sign_in("admin")
    leaver.post(f"{ACME}members/", {"name": "A colleague", "role": "admin"})
    assert "A colleague" in admin.get(f"{ACME}members/").text
    User.objects.filter(pk=leaver.user.pk).update(is_active=False)
    assert "A colleague" not in admin.get(f"{ACME}members/").text


def test_no_account_is_given_a_name_that_events_use(sign_in):
    client, user = sign_in(), User.objects.create_user("ann")
    for page in ("add", f"{user.pk}/change"):
        form = opened(client, f"/admin/auth/user/{page}/", "username")
        assert "That name is reserved" in form.save(username="System").text
