"""The attention sweep: expiry, repair, escalation, cleaning up, and how its phases are chained."""

from dataclasses import replace
from datetime import timedelta

from django.apps import apps
from django.contrib.auth.models import User
from django.utils import timezone

from attention.models import Item, Key, Kind, Mailbox, Reminder, Snooze
from sweeps.declare.passes import find_pass
from sweeps.models import Event, Membership, SweepException
from tests.support.product import (
    counts,
    load,
    manage,
    run,
)
from tests.support.records.attention import (
    DAY,
    TO_ADMINS,
    click,
    duty,
    item,
    kind,
    member,
    policy,
    prefer,
    reminders,
    report,
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes
from tests.support.records.tickets import kinds, open_exceptions, unreadable_in


def done(results):
    return {name: result.done for name, result in results.items() if result.done}


def test_an_item_past_its_expiry_closes_and_releases_its_key():
    load(kind(), item("old", expires_at=minutes(-1)), item("young", expires_at=minutes(5)))
    assert done(sweep()) == {"expire_items": 1}
    assert (stored("old").status, stored("young").status) == ("expired", "open")
    assert dict(Key.objects.values_list("key", "item")) == {
        "old": None,
        "young": stored("young").pk,
    }


def test_an_item_that_is_extended_meanwhile_stays_open(meanwhile):
    load(kind(), item(expires_at=minutes(-1)))
    meanwhile(lambda: Item.objects.update(expires_at=minutes(60)))
    assert counts(sweep()["expire_items"]) == {"due": 1, "skipped": 1}
    assert stored().status == "open"


def test_the_items_of_a_retired_kind_close():
    load(kind(retired=True), kind("other"), item(), item("kept", kind="other"))
    assert done(sweep()) == {"close_retired_items": 1}
    assert (stored().status, stored("kept").status) == ("retired", "open")


def test_only_the_ranks_that_changed_are_rewritten(travel):
    load(kind(), kind("fire", "critical"), item("soon", 30), item("later", 9 * DAY))
    load(item("never", None), item("late"), item("fire", None, kind="fire"))
    assert done(sweep()) == {}
    travel(hours=1)
    assert done(sweep()) == {"rank_items": 1}
    order = Item.objects.order_by(*Item.BY_RANK).values_list("key", flat=True)
    assert list(order) == ["fire", "late", "soon", "later", "never"]
    Kind.objects.filter(name="fire").update(severity="info")
    assert (done(sweep()), order.last()) == ({"rank_items": 1}, "fire")


def test_an_ignored_item_escalates_once_with_its_audience_and_audit():
    member("boss", "admin")
    load(kind(**TO_ADMINS), item(due=-61, audience=["role:operator"]), item("young", -59))
    load(item("never", None), item("far", due_at="9999-12-31"))
    assert (done(sweep()), done(sweep())) == ({"escalate_items": 1}, {})
    assert stored().escalated_at
    assert sorted(stored().audience.values_list("target", flat=True)) == [
        "role:admin",
        "role:operator",
    ]
    assert Event.objects.get(kind="item.escalated").payload == {"to": "role:admin"}


def test_an_escalation_that_cannot_be_audited_is_not_stamped(monkeypatch):
    member("boss", "admin")
    load(kind(**TO_ADMINS), item(due=-61, audience=["role:operator"]))
    monkeypatch.setattr("sweeps.journal.events.record", lambda *args: 1 / 0)
    assert run("attention")["escalate_items"].failed == 1
    assert (stored().escalated_at, stored().audience.count()) == (None, 1)


def test_an_acknowledged_item_escalates_only_once_its_taker_has_left():
    member("boss", "admin")
    load(kind(**TO_ADMINS), item(due=-61))
    click(member(), "acknowledge")
    assert done(sweep()) == {}
    User.objects.filter(username="ops").update(is_active=False)
    assert done(sweep()) == {"hand_back_abandoned_items": 1, "escalate_items": 1}


def test_with_nobody_in_the_role_it_is_not_stamped_is_shown_and_escalates_once_someone_joins():
    ops = member()
    member("elsewhere", "admin", "bolt")
    load(kind(**TO_ADMINS), item(due=-61))
    sweep()
    assert (stored().escalated_at, kinds()) == (None, ["escalation_blocked"])
    assert "Cannot escalate: no active member has the admin role" in ops.get("/attention/").text
    member("boss", "admin")
    sweep()
    assert (bool(stored().escalated_at), kinds()) == (True, [])


def test_1000_items_with_nowhere_to_go_keep_no_good_one_waiting_and_1000_escalate_per_run():
    member("boss", "admin"), member("other", "admin", "bolt")
    stuck = kind("stuck", escalate_after="1 hour", escalate_to="responsibility:billing")
    load(duty(), stuck, kind(**TO_ADMINS), kind(**TO_ADMINS, workspace="bolt"))
    load(*(item(f"s{n}", -DAY, kind="stuck") for n in range(1000)), item("good", -61))
    load(*(item(f"b{n}", -DAY, workspace="bolt") for n in range(1001)))
    assert counts(sweep()["escalate_items"]) == {"due": 1002, "done": 1001}
    assert (bool(stored("good").escalated_at), kinds()) == (True, ["escalation_blocked"])
    assert sweep()["escalate_items"].done == 1


def test_supporting_rows_go_once_their_item_or_person_has(travel):
    ops, leaver = member(), member("leaver")
    load(kind(), policy(), item("closing"), item("staying"))
    sweep()
    click(ops, "snooze", "closing", hours=24), click(ops, "snooze", "staying", hours=24)
    click(ops, "resolve", "closing")
    Membership.objects.filter(user=leaver.user).delete()
    sweep()
    assert list(Reminder.objects.values_list("mailbox__person", "item__key")) == [
        ("ops", "staying")
    ]
    assert (Snooze.objects.get().item, Mailbox.objects.get().person) == (stored("staying"), "ops")


def test_a_key_is_cleared_when_its_item_was_closed_behind_our_back():
    load(kind(), item())
    Item.objects.update(status="resolved")
    assert (done(sweep()), Key.objects.get().item) == ({"release_stale_keys": 1}, None)


def test_a_closed_key_is_deleted_after_14_idle_months_and_starts_again_at_1(go_to):
    go_to("2027-02-28T12:00Z")
    load(kind(), item(status="resolved", generation=4), item("open"))
    go_to("2028-04-28T11:00Z")
    assert done(sweep()) == {}
    go_to("2028-04-30T13:00Z")
    assert (done(sweep()), Key.objects.get().key) == ({"delete_idle_keys": 1}, "open")
    assert (report().generation, Item.objects.filter(key="k").count()) == (1, 2)


def test_a_record_that_fails_stops_neither_its_neighbours_nor_later_phases(rejecting):
    member("boss", "admin")
    expired = {"expires_at": minutes(-1)}
    load(kind(**TO_ADMINS), item("bad", **expired), item("good", **expired), item("late", -61))
    rejecting("attention_item", "bad", column="key")
    results = run("attention")
    assert (done(results), results["expire_items"].failed) == (
        {"expire_items": 1, "escalate_items": 1},
        1,
    )


def test_a_failing_workspace_skips_its_later_phases_and_leaves_the_others_complete(monkeypatch):
    for slug in ("acme", "bolt"):
        member("boss", "admin", slug)
        theirs = [kind(**TO_ADMINS), policy(), item("old", expires_at=minutes(-1)), item(due=-61)]
        load(*(each | {"workspace": slug} for each in theirs))
    expire = find_pass("attention.expire_items")
    broken = replace(expire.due, when=expire.due.when | {"Unreadable": unreadable_in("acme")})
    with monkeypatch.context() as patch:
        patch.setitem(vars(expire), "due", broken)
        ended = manage("sweep", "attention", "--json")

    phases = ended.records[0]["runs"][0]["phases"]
    assert [(each["name"], each["status"], each["done"], each["skipped"]) for each in phases] == [
        ("expire", "failed", 1, 0),
        ("repair", "skipped", 0, 0),
        ("escalate", "skipped", 1, 1),
        ("plan", "skipped", 1, 1),
        ("clean_up", "skipped", 0, 0),
    ]
    [failure] = open_exceptions()
    assert (ended.code, failure.kind, failure.workspace.slug) == (1, "pass_failed", "acme")
    assert (stored("old").status, stored().escalated_at) == ("open", None)
    assert (stored("old", "bolt").status, len(reminders(workspace__slug="bolt"))) == ("expired", 2)
    sweep()
    assert (stored("old").status, len(reminders()), kinds()) == ("expired", 4, [])


def test_a_second_run_changes_no_row(smtp):
    ops, _ = member(), member("boss", "admin")
    blocked = kind("blocked", escalate_after="0 hours", escalate_to="role:viewer")
    load(kind(**TO_ADMINS), kind("gone", retired=True), blocked, policy(), item(due=-61))
    load(item("soon", 30), item("old", expires_at=minutes(-1)), item("retired", kind="gone"))
    load(item("stuck", kind="blocked"), item("lost", audience=["person:nobody"]))
    prefer(ops, digest_at=f"{timezone.now() + timedelta(hours=2):%H:%M}")
    click(ops, "snooze", "soon", hours=1)

    def rows():
        models = [*apps.get_app_config("attention").get_models(), Event, SweepException]
        return [list(model.objects.order_by("pk").values()) for model in models]

    sweep()
    before = rows()
    assert (done(sweep()), rows()) == ({}, before)
    tick(), tick()  # The exceptions become items, and people are told of those too.
    before = rows()
    assert (done(tick()), rows()) == ({}, before)
