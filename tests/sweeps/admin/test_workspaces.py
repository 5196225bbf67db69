"""Workspaces and members in Django admin: in the product, and in a project with no Settings."""

from types import ModuleType

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import path

from sweeps.admin.members import MembershipAdmin
from sweeps.admin.workspaces import WorkspaceAdmin
from sweeps.models import Event, Membership, Workspace
from tests.support.forms import opened
from tests.support.records.tickets import WorkspaceFactory

WORKSPACES, MEMBERS = "/admin/sweeps/workspace/", "/admin/sweeps/membership/"


@pytest.fixture
def host(settings):
    """The pages as the app alone registers them."""
    site = admin.AdminSite()
    site.register(Workspace, WorkspaceAdmin)
    site.register(Membership, MembershipAdmin)
    settings.ROOT_URLCONF = urlconf = ModuleType("urls")
    urlconf.urlpatterns = [path("admin/", site.urls)]


def test_the_product_creates_a_workspace_and_goes_live_only_in_settings(sign_in):
    client, acme = sign_in(), WorkspaceFactory(observing=True)
    added = client.post(f"{WORKSPACES}add/", {"slug": "bolt", "time_zone": "UTC"})
    assert added.url == "/settings/#new-workspace"
    page = f"{WORKSPACES}{acme.pk}/change/"
    assert 'href="/settings/workspaces/acme/"' in client.get(page).text
    client.post(page, {"name": "Acme Ltd", "time_zone": "UTC"})
    assert Workspace.objects.values_list("name", "observing").get() == ("Acme Ltd", True)


def test_a_superuser_creates_a_workspace_with_a_valid_zone_and_a_slug_of_its_own(host, sign_in):
    form = opened(sign_in(), f"{WORKSPACES}add/", "slug")
    assert "Unknown time zone" in form.save(slug="acme", time_zone="Mars/Olympus").text
    form.save(slug="acme", time_zone="Asia/Tokyo")
    assert "The workspace acme exists already" in form.save(slug="ACME").text
    assert Event.objects.get(kind="workspace.created").workspace == Workspace.objects.get()


def test_a_workspaces_admin_turns_it_live_but_not_by_accident_and_no_other(host, sign_in):
    ours, theirs = WorkspaceFactory(), WorkspaceFactory(slug="bolt", observing=True)
    client, page = sign_in("admin", staff=True), f"{WORKSPACES}{ours.pk}/change/"
    form = opened(client, page, "name")
    Workspace.objects.update(observing=True)
    form.save(name="Acme Ltd")
    assert Workspace.objects.values_list("name", "observing").first() == ("Acme Ltd", True)
    opened(client, page, "name").save(observing=[])
    client.post(f"{WORKSPACES}{theirs.pk}/change/", {"time_zone": "UTC"})
    assert dict(Workspace.objects.values_list("slug", "observing")) == {"acme": False, "bolt": True}
    assert Event.objects.latest("pk").payload == {"observing": [True, False]}
    assert sign_in("operator", staff=True).get(WORKSPACES).status_code == 403


def test_a_workspaces_admin_manages_its_members_and_sees_no_other_name(host, sign_in):
    client, stranger = sign_in("admin", staff=True), sign_in("viewer", "bolt").user
    acme, newcomer = Workspace.objects.get(slug="acme"), User.objects.create_user("newcomer")
    sign_in().post(f"{MEMBERS}add/", {"user": newcomer.pk, "workspace": acme.pk, "role": "viewer"})
    ours, theirs = (
        f"{MEMBERS}{each.sweeps_memberships.get().pk}/" for each in (newcomer, stranger)
    )
    pages = [MEMBERS, f"{MEMBERS}add/", f"{WORKSPACES}{acme.pk}/change/"]
    pages += [one + page for one in (ours, theirs) for page in ("change/", "delete/")]
    shown = "".join(client.get(page, follow=True).text for page in pages)
    assert ("newcomer" in shown, stranger.username in shown) == (True, False)

    for one in (ours, theirs):
        client.post(f"{one}change/", {"role": "operator"})
        client.post(f"{one}delete/", {"post": "yes"})
    assert (newcomer.sweeps_memberships.count(), stranger.sweeps_memberships.get().role) == (
        0,
        "viewer",
    )
    kinds = Event.objects.filter(workspace=acme).order_by("pk").values_list("kind", flat=True)
    assert list(kinds) == ["member.created", "member.changed", "member.removed"]
