"""A form in Django admin never undoes what somebody else saved while it was open."""

from datetime import timedelta

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.db import connection
from django.utils import timezone

from sweeps import Context
from sweeps.actions import schedule_actions
from sweeps.admin.editing import EditingAdmin
from sweeps.declare.passes import find_sweep
from sweeps.models import Event, Membership, PassSetting, Schedule, Workspace
from sweeps.scheduling import settings
from tests.support.forms import opened
from tests.support.product import eventually, in_thread, locked_elsewhere, tune
from tests.support.records.tickets import WorkspaceFactory

SCHEDULE = "/admin/sweeps/schedule/checkout/change/"
GRANTS = "/admin/sweeps/passsetting/checkout.expire_5Fgrants/change/"
checkout = Schedule.objects.filter(pk="checkout")


@pytest.fixture
def client(sign_in):
    settings.seed()
    return sign_in()


def pause(reason="Gateway down", hours=2):
    now = timezone.now()
    context = Context(now, "ann", reason=reason)
    schedule_actions.resume(find_sweep("checkout"), context)
    schedule_actions.pause(find_sweep("checkout"), now + timedelta(hours=hours), context)


def pause_of_checkout():
    return checkout.values("enabled", "pause_reason", "paused_by", "paused_until").get()


def audited(kind="schedule.changed"):
    return [each.payload for each in Event.objects.filter(kind=kind).order_by("pk")]


def test_every_page_of_admin_saves_only_edits():
    pages = admin.site._registry.values()
    assert [each for each in pages if not isinstance(each, EditingAdmin)] == []


@pytest.mark.parametrize("is_paused_first", [False, True])
def test_changing_an_interval_leaves_a_pause_exactly_as_it_is(client, is_paused_first):
    if is_paused_first:
        pause("Two\nlines")
    form = opened(client, SCHEDULE, "minutes")
    if not is_paused_first:
        pause()
    paused = pause_of_checkout()
    form.save(minutes=7)
    assert (pause_of_checkout(), checkout.get().minutes) == (paused, 7)
    assert audited() == [{"minutes": [None, 7]}]


def test_two_edits_of_one_field_are_a_conflict_until_it_is_saved_again(client):
    form = opened(client, SCHEDULE, "minutes")
    checkout.update(minutes=3)
    pause()
    refused = form.save(minutes=7)
    assert "Somebody changed this to “3”" in refused.text
    assert (checkout.get().minutes, audited()) == (3, [])
    assert form.after(refused).values["pause_reason"] == ["Gateway down"]
    form.after(refused).save()
    assert (checkout.get().enabled, audited()) == (False, [{"minutes": [3, 7]}])


def test_the_same_edit_twice_is_no_conflict_and_no_event(client):
    form = opened(client, SCHEDULE, "minutes")
    checkout.update(minutes=7)
    assert ("changed successfully" in form.save(minutes=7).text, audited()) == (True, [])


@pytest.mark.postgresql
def test_a_save_waits_for_whoever_holds_the_row_before_it_reads_it(client):
    form = opened(client, SCHEDULE, "minutes")
    with locked_elsewhere(checkout):
        saved = in_thread(lambda: form.save(minutes=7))
        assert "FOR NO KEY UPDATE" in eventually(blocked_statement)
    assert (saved().status_code, checkout.get().minutes) == (200, 7)


def blocked_statement():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT max(query) FROM pg_stat_activity"
            " WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
        return cursor.fetchone()[0]


@pytest.mark.parametrize(
    ("edits", "error"),
    [
        ({"pause_reason": "Maintenance"}, "would keep running"),
        ({"paused_until_0": "2999-01-01", "paused_until_1": "09:00"}, "would keep running"),
        ({"enabled": [], "paused_until_0": "2020-01-01", "paused_until_1": "09:00"}, "has passed"),
    ],
)
def test_a_pause_that_would_have_no_effect_is_refused(client, edits, error):
    assert error in opened(client, SCHEDULE, "minutes").save(**edits).text
    assert (pause_of_checkout(), audited()) == (Schedule.RESUMED, [])


def test_resuming_audits_what_it_cleared_and_ends_only_the_pause_that_was_shown(client):
    pause()
    form = opened(client, SCHEDULE, "minutes")
    pause("Wrong deadlines")
    refused = form.save(enabled="on")
    assert ("Somebody changed the pause" in refused.text, checkout.get().enabled) == (True, False)
    form.after(refused).save()
    [changes] = audited()
    assert (pause_of_checkout(), changes["pause_reason"]) == (
        Schedule.RESUMED,
        ["Wrong deadlines", ""],
    )


def test_tuning_a_pass_leaves_it_paused(client):
    form = opened(client, GRANTS, "limit")
    tune("checkout.expire_grants", mode="paused", after=timedelta(minutes=90))
    form.save(limit=5)
    stored = PassSetting.objects.get(pk="checkout.expire_grants")
    assert (stored.mode, stored.after, stored.limit) == ("paused", timedelta(minutes=90), 5)
    assert audited("pass.changed") == [{"limit": [None, 5]}]


def test_renaming_a_workspace_leaves_it_observing(client):
    form = opened(client, f"/admin/sweeps/workspace/{WorkspaceFactory().pk}/change/", "name")
    Workspace.objects.update(observing=True, time_zone="Asia/Tokyo")
    form.save(name="Acme Ltd")
    stored = Workspace.objects.values_list("name", "observing", "time_zone").get()
    assert stored == ("Acme Ltd", True, "Asia/Tokyo")


def test_saving_a_member_gives_no_role_back(client, sign_in):
    pk = sign_in("admin").user.sweeps_memberships.get().pk
    form = opened(client, f"/admin/sweeps/membership/{pk}/change/", "role")
    Membership.objects.update(role="viewer")
    form.save()
    assert (Membership.objects.get().role, audited("member.changed")) == ("viewer", [])


def test_editing_an_account_or_a_group_gives_no_rights_back(client):
    leaver, group = User.objects.create_superuser("leaver"), Group.objects.create(name="Tuners")
    leaver.groups.add(group)
    group.permissions.add(Permission.objects.get(codename="change_passsetting"))
    account = opened(client, f"/admin/auth/user/{leaver.pk}/change/", "email")
    team = opened(client, f"/admin/auth/group/{group.pk}/change/", "name")
    User.objects.filter(pk=leaver.pk).update(is_active=False, is_superuser=False)
    leaver.groups.clear(), group.permissions.clear()
    account.save(email="leaver@example.com"), team.save(name="Former tuners")
    leaver.refresh_from_db(), group.refresh_from_db()
    assert (leaver.email, group.name) == ("leaver@example.com", "Former tuners")
    rights = [leaver.is_active, leaver.is_superuser, *leaver.groups.all(), *group.permissions.all()]
    assert rights == [False, False]
