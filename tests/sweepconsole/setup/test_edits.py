"""A form in Settings never undoes what somebody else saved, and a reload repeats nothing."""

from datetime import time

import pytest
from django.contrib.auth.models import User

from attention.models import Preference
from sweeps.models import Endpoint, Event, Invitation, Membership, Token, Workspace
from tests.support.api import endpoint
from tests.support.forms import opened

ACME = "/settings/workspaces/acme/"


@pytest.fixture
def admin(sign_in):
    return sign_in("admin")


def test_a_workspace_keeps_the_other_persons_zone_and_reports_their_name(admin):
    form = opened(admin, ACME, "name")
    Workspace.objects.update(time_zone="Asia/Tokyo")
    form.save(name="Acme Ltd")
    assert "Somebody changed this to “Acme Ltd”" in form.save(name="Acme Inc").text
    assert Workspace.objects.values_list("name", "time_zone").get() == ("Acme Ltd", "Asia/Tokyo")
    assert list(Event.objects.get(kind="workspace.changed").payload) == ["name"]


def test_an_endpoint_keeps_the_other_persons_edit_and_audits_only_changes(admin, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    page = f"{ACME}endpoints/{endpoint('http://127.0.0.1/old').pk}/"
    form = opened(admin, page, "url")
    form.save(kinds=["cart.abandoned"])
    form.save(url="http://127.0.0.1/new")
    form.save()
    stored = Endpoint.objects.get()
    assert (stored.url.reveal(), stored.kinds.split()) == (
        "http://127.0.0.1/new",
        ["cart.abandoned"],
    )
    assert Event.objects.filter(kind="endpoint.changed").count() == 2
    assert "Somebody changed this to “cart.abandoned”" in form.save(kinds=["grant.expired"]).text


def test_saving_a_role_does_not_undo_a_demotion(admin, sign_in):
    form = opened(sign_in(), f"{ACME}members/", "shown-role")
    Membership.objects.update(role="viewer")
    form.save()
    assert "Somebody changed this to “viewer”" in form.save(role="operator").text
    assert Membership.objects.get().role == "viewer"


def test_preferences_in_two_tabs_both_count(admin):
    form = opened(admin, "/attention/preferences/", "digest_at")
    form.save(digest_at="08:00")
    form.save(time_zone="Asia/Tokyo")
    assert "Somebody changed this" in form.save(digest_at="09:00").text
    assert Preference.objects.values_list("digest_at", "time_zone").get() == (time(8), "Asia/Tokyo")


def test_an_email_address_that_changed_meanwhile_is_a_conflict(admin):
    admin.user.set_password("sixteen-teapots")
    admin.user.save()
    admin.force_login(admin.user)
    form = opened(admin, "/accounts/email/", "email")
    User.objects.update(email="new@example.com")
    refused = form.save(email="mine@example.com", password="sixteen-teapots")
    assert "Somebody changed this" in refused.text
    assert User.objects.get().email == "new@example.com"


@pytest.mark.parametrize(
    ("page", "model", "more"), [("members", Invitation, {}), ("tokens", Token, {"access": "read"})]
)
def test_a_reload_makes_no_second_secret_but_the_next_form_does(admin, page, model, more):
    form = opened(admin, f"{ACME}{page}/", "form_key")
    shown = form.save(name="Ann", **more)
    assert 'id="secret"' in shown.text
    model.objects.all().delete()  # It has been used, so its name is free again.
    reloaded = form.save(name="Ann", **more).text
    assert ("already, and is shown only once" in reloaded, model.objects.count()) == (True, 0)
    form.after(shown).save(name="Ann", **more)
    assert model.objects.count() == 1
