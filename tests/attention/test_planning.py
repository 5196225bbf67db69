"""Which reminders are planned, for whom, and how many."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from attention.models import Item, Policy, Preference
from sweeps.models import Membership
from tests.support.product import counts, load
from tests.support.records.attention import (
    DAY,
    HOUR,
    TO_ADMINS,
    click,
    duty,
    item,
    kind,
    member,
    policy,
    prefer,
    reminders,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes
from tests.support.records.tickets import WorkspaceFactory, kinds, open_exceptions


@pytest.mark.parametrize("setting", [[], [policy(enabled=False)]])
def test_a_kinds_suggested_policy_alone_sends_nothing(smtp, setting):
    prefer(member(), digest_at="08:00")
    eager = kind(remind_before="2 days", remind_every="1 hour", overdue_reminders=9)
    load(eager, item(), item("soon", 30), *setting)
    tick()
    assert (reminders(), smtp.told()) == ([], [])


def test_one_reminder_goes_before_the_due_time_and_a_bounded_number_after(smtp, travel):
    member()
    load(kind(), policy(overdue_reminders=2), item(due=DAY + HOUR))
    subjects = []
    for hours in (0, 2, 22, 2, 22, 2, 24, 240):
        travel(hours=hours)
        tick()
        subjects.append([each["Subject"].removeprefix("[acme] ") for each in smtp.take()])
    soon, overdue = ["Reminder: Chase k"], ["Overdue: Chase k"]
    assert subjects == [[], soon, [], overdue, [], overdue, [], []]
    assert reminders() == [("ops", "due_soon", 1), ("ops", "overdue", 1), ("ops", "overdue", 2)]


@pytest.mark.parametrize(("follow", "slot"), [(True, 4), (False, 1)])
def test_the_policy_says_whether_a_kinds_suggestion_counts(follow, slot):
    member()
    load(kind(remind_every="1 hour", overdue_reminders=9), policy(follow_suggestions=follow))
    load(item(due=-3 * HOUR - 1))
    sweep()
    assert reminders() == [("ops", "overdue", slot)]


def test_an_audience_is_its_people_roles_and_holders_who_are_members_now():
    for name, role in {
        "named": "viewer",
        "holder": "viewer",
        "boss": "admin",
        "ops": "operator",
    }.items():
        member(name, role)
    member("away", "admin", is_active=False), member("outsider", "admin", "bolt")
    audience = ["person:named", "person:outsider", "role:admin", "responsibility:billing"]
    load(duty(holders=["holder", "boss", "outsider"]), kind(), policy(), item(audience=audience))
    sweep()
    assert [person for person, _, _ in reminders()] == ["boss", "holder", "named"]


def test_a_new_holder_and_a_new_member_are_reminded_in_the_next_run(smtp):
    member("first", "viewer"), member("second", "viewer")
    audience = ["responsibility:billing", "role:operator"]
    load(duty(holders=["first"]), kind(), policy(overdue_reminders=1), item(audience=audience))
    sweep()
    load(duty(holders=["second"]), flags=["--update"])
    tick()
    assert smtp.told() == ["second"]
    member("joiner")
    tick()
    assert smtp.told() == ["joiner"]


def test_a_person_whose_account_is_active_again_is_reminded(smtp):
    away = member(is_active=False).user
    load(kind(), policy(), item(due=-9 * DAY))
    sweep()
    away.is_active = True
    away.save()
    tick()
    assert (smtp.told(), kinds()) == (["ops"], [])


def test_an_escalation_reaches_the_added_audience_as_one_message(smtp, travel):
    member(), member("boss", "admin")
    load(kind(**TO_ADMINS), policy(), item(audience=["role:operator"]))
    tick()
    assert smtp.told() == ["ops"]
    travel(hours=1)
    tick()
    assert sorted((each["To"], each["Subject"]) for each in smtp.take()) == [
        (f"{name}@example.com", "[acme] Escalated: Chase k") for name in ("boss", "ops")
    ]


def test_after_an_acknowledgment_only_its_taker_is_reminded(smtp):
    ops, _ = member(), member("other")
    load(kind(), policy(), item())
    sweep()
    click(ops, "acknowledge")
    tick()
    assert smtp.told() == ["ops"]
    click(ops, "hand-back")
    tick()
    assert smtp.told() == ["other"]


def test_items_that_reach_nobody_are_one_exception_until_they_do():
    load(kind(), policy(), item("a"), item("b"))
    sweep()
    [exception] = open_exceptions(kind="nobody_to_tell")
    listed = member("viewer", "viewer").get(Policy.objects.get().get_absolute_url())
    assert (len(listed.context["rows"]), exception.workspace.slug) == (2, "acme")
    member()
    sweep()
    assert (kinds(), len(reminders())) == ([], 2)


def test_at_most_5000_reminders_are_planned_per_workspace_and_run_digests_included():
    home = WorkspaceFactory()
    users = User.objects.bulk_create(User(username=f"u{n}") for n in range(100))
    Membership.objects.bulk_create(Membership(user=u, workspace=home, role="admin") for u in users)
    Preference.objects.create(user=users[0], digest_at="08:00")
    member("elsewhere", workspace="bolt")
    load(kind(), policy(), *(item(f"k{n}") for n in range(51)))
    load(*(each | {"workspace": "bolt"} for each in (kind(), policy(), item())))
    assert counts(sweep()["plan_reminders"]) == {"due": 52, "done": 50}
    assert (len(reminders(workspace=home)), len(reminders(workspace__slug="bolt"))) == (4901, 1)
    assert counts(sweep()["plan_reminders"]) == {"due": 2, "done": 2}
    assert len(reminders(workspace=home)) == 5101


def test_each_item_of_a_batch_is_looked_at_again_when_its_own_next_reminder_begins():
    member()
    load(kind(), kind("hourly", remind_every="1 hour"), policy())
    load(item("late"), item("far", 3 * DAY), item("spent", -9 * DAY), item("soon", HOUR))
    load(item("hourly", -90, kind="hourly"), item("never", due_at="9999-12-31T00:00:00Z"))
    sweep()
    hours = {"late": 24, "far": -24, "soon": 0, "hourly": 2}
    for key, after_due in hours.items():
        expected = stored(key).due_at + timedelta(hours=after_due)
        assert Item.objects.get(remind_at=expected).key == key
    assert (stored("spent").remind_at, stored("never").remind_at.year) == (None, 8999)


def test_the_statements_of_a_run_do_not_grow_with_its_items(travel):
    member("boss", "admin")
    load(kind(**TO_ADMINS), policy())

    def statements(count):
        load(
            *(
                item(f"{count}-{n}", 1, expires_at=minutes(30 if n % 2 else DAY))
                for n in range(count)
            )
        )
        travel(hours=2)
        with CaptureQueriesContext(connection) as captured:
            assert sweep()["escalate_items"].done == count / 2
        return sum("attention_" in each["sql"] for each in captured)

    assert statements(2) == statements(40)
