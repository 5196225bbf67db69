"""The inbox, an item's page, and a person's own settings."""

import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from attention.facts.outlook import Outlooks
from attention.models import Preference
from attention.urls import urlpatterns
from sweeps.models import Event, Workspace
from tests.support.product import (
    ApplicationClient,
    load,
    run,
)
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
    stored,
    sweep,
    tick,
)
from tests.support.records.commerce import minutes

CLICKS = ["acknowledge", "assign", "hand-back", "resolve", "snooze", "wake"]


def keys(client, query=""):
    return [row.item.key for row in client.get(f"/attention/?{query}").context["rows"]]


def words(response):
    return " ".join(html.unescape(strip_tags(re.sub("<(?=d[itd])", " <", response.text))).split())


def test_the_inbox_is_ranked_and_tells_mine_from_all():
    ops, other = member(), member("other")
    load(duty(holders=["ops"]), kind(), kind("fire", "critical"))
    load(
        item("by-role", 9 * DAY),
        item("by-name", -5, audience=["person:ops"]),
        item("by-duty", None, kind="fire", audience=["responsibility:billing"]),
        item("theirs", -9, audience=["person:other"]),
        item("taken", 30, audience=["person:other"]),
        item("snoozed", -99),
        item("closed", status="resolved"),
    )
    click(ops, "acknowledge", "taken"), click(ops, "snooze", "snoozed", hours=1)
    assert keys(ops) == ["by-duty", "by-name", "taken", "by-role"]
    assert keys(ops, "show=all") == ["by-duty", "snoozed", "theirs", "by-name", "taken", "by-role"]
    assert (keys(ops, "show=snoozed"), keys(ops, "show=closed")) == (["snoozed"], ["closed"])
    assert (keys(ops, "q=FIRE"), keys(other)[0]) == (["by-duty"], "snoozed")


def test_pages_follow_the_rank_with_a_fixed_number_of_queries(monkeypatch):
    ops, same = member(), minutes(-5)
    load(kind(**TO_ADMINS), policy(), *(item(f"a{n}", due_at=same) for n in range(3)))
    load(*(item(f"b{n}", None) for n in range(3)), item("a9", 9 * DAY))
    sweep()

    def page(size, query=""):
        monkeypatch.setattr("attention.views.inbox.PAGE", size)
        with CaptureQueriesContext(connection) as captured:
            context = ops.get(f"/attention/?{query}").context
        return [row.item.key for row in context["rows"]], context["more"], len(captured)

    seen, more, queries = page(2)
    while more:
        following, more, _ = page(2, f"after={more}")
        seen += following
    assert page(50) == (seen, None, queries)
    assert seen == ["a0", "a1", "a2", "a9", "b0", "b1", "b2"]


def test_an_item_explains_its_rank_its_escalation_and_who_is_reminded_next(smtp, go_to):
    go_to("2027-01-05T12:00Z")
    ops, sleeper, snoozer = member(), member("sleeper"), member("snoozer")
    member("boss", "admin")
    prefer(sleeper, quiet_from="11:00", quiet_until="18:30")
    slow = kind(escalate_after="3 days", escalate_to="role:admin")
    load(slow, policy(), item(due=-90, audience=["role:operator"]))
    click(snoozer, "snooze", hours=4)
    assert "Reminds ops in the next run." in words(ops.get("/attention/"))
    tick()
    shown = words(ops.get(stored().get_absolute_url()))
    assert "Rank Warning, and overdue." in shown
    assert "Escalates to the admin role in 2 days." in shown
    assert (
        "snoozer: overdue, in 4 hours (snoozed) sleeper: overdue, in 6 hours (after quiet hours) "
        "ops: overdue, in 22 hours"
    ) in shown


def test_people_are_reminded_when_the_page_said_they_would_be(smtp, go_to):
    go_to("2027-01-05T12:00Z")
    prefer(member(), quiet_from="22:00", quiet_until="07:00")
    member("boss", "admin")
    load(kind(escalate_after="36 hours", escalate_to="role:admin"), policy(overdue_reminders=2))
    load(item(due=DAY + HOUR, audience=["person:ops"]))
    types = []
    while True:
        turns = Outlooks([stored()], timezone.now()).of(stored()).reminders
        [turn] = [each for each in turns if each.person == "ops"]
        if turn.at is None:
            break
        for early, expected in ((1, 0), (0, 1)):
            go_to((turn.at - timedelta(minutes=early)).isoformat())
            tick()
            assert smtp.told().count("ops") == expected
        types.append(turn.type)
    assert types == ["due_soon", "overdue", "overdue", "escalation"]


def test_the_next_reminder_is_the_next_scheduled_runs_and_unreachable_people_are_named(smtp):
    ops, _, _ = member(), member("gone"), member("blank", email="")
    smtp.refusals["gone@example.com"] = "550 No such user"
    load(kind(), policy(), item())
    sweep(trigger="schedule"), run("deliveries")
    load(item("new"))
    shown = words(ops.get("/attention/?q=new"))
    assert re.search(r"Reminds ops in 1\d minutes. ▲ Cannot reach blank \(no email address", shown)
    assert "gone (mail is failing)" in shown
    smtp.stop()
    sweep(), run("deliveries")
    assert "the mail server is unavailable" in ops.get("/attention/").text
    assert "It is unavailable" in ops.get("/attention/preferences/").text


def test_the_menu_counts_what_waits_for_the_person():
    load(kind(), item(), item("theirs", audience=["role:admin"]))
    assert "Attention items 1 Exceptions" in words(member().get("/exceptions/"))


def test_users_text_stays_text():
    odd = "<script>alert('x')</script>"
    load(
        duty(odd),
        kind(odd),
        item(odd, kind=odd, title=odd, details=odd, audience=[f"responsibility:{odd}"]),
    )
    ops = member()
    for path in ("/attention/?show=all", stored(odd).get_absolute_url(), "/search/?q=<script>"):
        shown = ops.get(path).text
        assert ("&lt;script&gt;alert" in shown, "<script>" in shown) == (True, False)


def test_these_tests_know_every_route():
    known = {"inbox", "item", "preferences", *(each.replace("-", "_") for each in CLICKS)}
    assert {each.name for each in urlpatterns} == known


def test_only_an_operator_of_the_workspace_acts_and_a_viewer_may_snooze_their_own():
    viewer, outsider = member("viewer", "viewer"), member("outsider", "admin", "bolt")
    load(kind(), item(), item("own", audience=["person:viewer"]))
    url, before = stored().get_absolute_url(), Event.objects.count()
    for client, status in ((viewer, 403), (outsider, 404), (ApplicationClient(), 302)):
        assert {client.post(f"{url}{each}/", {"hours": 1}).status_code for each in CLICKS} == {
            status
        }
    assert (viewer.get(url).status_code, outsider.get(url).status_code) == (200, 404)
    assert (keys(outsider, "show=all"), "Chase" in outsider.get("/search/?q=k").text) == ([], False)
    assert Event.objects.count() == before
    assert "for you alone" in click(viewer, "snooze", "own", hours=1)


def test_nothing_is_changed_in_an_observing_workspace():
    ops = member()
    load(kind(), item())
    Workspace.objects.update(observing=True)
    assert all("is observing" in click(ops, each, hours=1) for each in CLICKS)
    assert Event.objects.filter(actor="ops").count() == 0


@pytest.mark.parametrize(
    ("wishes", "cause"),
    [
        (
            {"time_zone": "Europe/Berlim"},
            "Unknown time zone 'Europe/Berlim'. Did you mean 'Europe/Berlin'?",
        ),
        ({"quiet_from": "22:00", "quiet_until": "22:00"}, "The quiet window is empty"),
        ({"quiet_from": "22:00"}, "need both a start and an end"),
        ({"quiet_from": "22:00", "quiet_until": "25:00"}, "Enter a valid time"),
        (
            {"quiet_from": "22:00", "quiet_until": "07:00", "digest_at": "06:00"},
            "within your quiet",
        ),
    ],
)
def test_a_wish_that_makes_no_sense_is_refused_with_its_cause(wishes, cause):
    assert cause in words(member().post("/attention/preferences/", wishes))
    assert not Preference.objects.exists()


def test_the_personal_page_says_what_keeps_mail_from_arriving():
    shown = words(member(email="").get("/attention/preferences/"))
    assert all(each in shown for each in ("EMAIL_URL is set", "You have none", "reminders are off"))
