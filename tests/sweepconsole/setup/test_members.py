import re

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from sweepconsole.accounts import members
from sweeps.models import Invitation, Membership
from sweeps.problems import Problem
from tests.support.product import ApplicationClient, told

MEMBERS = "/settings/workspaces/acme/members/"
ACCOUNT = {"username": "newcomer", "password1": "sixteen-teapots", "password2": "sixteen-teapots"}


@pytest.fixture
def admin(sign_in):
    return sign_in("admin")


def invite(admin, role="operator"):
    page = admin.post(MEMBERS, {"name": "A colleague", "role": role}).text
    return re.search(r"/accounts/join/[\w-]+/", page)[0]


def test_a_link_is_shown_once_and_makes_one_account_a_member(admin):
    link, newcomer = invite(admin), ApplicationClient()
    assert link not in admin.get(MEMBERS).text
    assert "with the operator role" in newcomer.get(link).text
    for wrong in (
        {"password2": "other"},
        {"username": "System"},
        {"username": admin.user.username},
    ):
        assert 'class="error"' in newcomer.post(link, ACCOUNT | wrong).text

    assert (
        "You have joined acme"
        in newcomer.post(link, ACCOUNT | {"is_staff": "on"}, follow=True).text
    )
    joined = Membership.objects.get(user__username="newcomer")
    assert (joined.role, joined.user.is_staff) == ("operator", False)
    assert ApplicationClient().post(link, ACCOUNT | {"username": "second"}).status_code == 404
    assert User.objects.count() == 2


def test_an_existing_account_joins_and_a_member_does_not_spend_the_link(admin, sign_in):
    link, outsider = invite(admin, "viewer"), sign_in("admin", workspace="bolt")
    assert "a member already" in admin.post(link).text
    outsider.post(link)
    assert outsider.user.sweeps_memberships.get(workspace__slug="acme").role == "viewer"


def test_a_link_that_was_withdrawn_or_has_expired_is_dead(admin, travel):
    withdrawn, old = invite(admin), invite(admin)
    told(
        admin,
        f"/settings/workspaces/acme/invitations/{Invitation.objects.earliest('pk').pk}/withdraw/",
        {},
    )
    assert [ApplicationClient().get(link).status_code for link in (withdrawn, old)] == [404, 200]
    travel(days=8)
    assert ApplicationClient().post(old, ACCOUNT).status_code == 404


def test_a_removed_member_is_out_at_once_and_cannot_use_a_link_of_their_own(admin, sign_in):
    leaver = sign_in("admin")
    link = invite(leaver, "admin")
    told(admin, f"{MEMBERS}{leaver.user.sweeps_memberships.get().pk}/remove/", {})
    assert (leaver.get("/").status_code, leaver.post(link).status_code) == (403, 404)


def test_the_last_administrator_stays_unless_a_superuser_says_otherwise(admin, sign_in):
    own = f"{MEMBERS}{Membership.objects.get().pk}"
    for click in ("remove", "role"):
        assert "only administrator" in told(admin, f"{own}/{click}/", {"role": "viewer"})
    assert told(sign_in(), f"{own}/role/", {"role": "viewer"}).endswith("is viewer of acme.")


def test_a_link_dies_with_its_authors_role_however_that_ended(admin, sign_in):
    leaver = sign_in("admin")
    links = [invite(leaver), invite(admin)]
    leaver.user.sweeps_memberships.all().delete()
    User.objects.filter(pk=admin.user.pk).update(is_active=False)
    assert {ApplicationClient().post(link, ACCOUNT).status_code for link in links} == {404}


def test_of_two_people_who_opened_one_link_only_the_first_joins(admin):
    invite(admin)
    opened = Invitation.objects.get()
    members.join(opened, User(username="first"), timezone.now())
    with pytest.raises(Problem, match="has been used"):
        members.join(opened, User(username="second"), timezone.now())
    assert User.objects.count() == 2
