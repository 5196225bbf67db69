"""Reminders as real email, against a server that is up, down, or refuses."""

import pytest
from django.contrib.auth.models import User

from attention.models import Item, Kind, Policy
from sweeps.models import Event, Membership, Operation, Workspace
from tests.support.product import counts, load, run, tune
from tests.support.records.attention import (
    click,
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
from tests.support.records.tickets import kinds, open_exceptions


def sent():
    return reminders(sent_at__isnull=False)


def test_a_reminder_names_the_item_its_local_due_time_and_its_page(smtp, configure, settings):
    configure(EMAIL_URL=f"{smtp.url}?from=Acme%20Ops%20<ops+sweeps@acme.example>")
    settings.SWEEPS_PUBLIC_URL = "https://sweeps.example.com"
    prefer(member(), time_zone="Asia/Tokyo")
    load(kind(), policy(), item(due_at="2020-03-01T00:00Z", details="Call them.\nTwice."))
    tick(), tick()
    [message] = smtp.take()
    assert (message["From"], message["Subject"]) == (
        "Acme Ops <ops+sweeps@acme.example>",
        "[acme] Overdue: Chase k",
    )
    assert "Warning, overdue since Sun 01 Mar 2020 09:00 JST" in message.text
    assert f"https://sweeps.example.com/attention/{stored().pk}/" in message.text
    assert Event.objects.get(kind="item.reminded").payload == {"to": "ops"}


def test_with_no_email_url_delivery_is_unconfigured_and_nothing_is_marked_sent(ops):
    assert (tick()["send_reminders"].status, len(reminders()), sent()) == ("unconfigured", 1, [])
    assert "email is unconfigured" in ops.get("/attention/").text


@pytest.mark.parametrize(
    "change",
    [
        lambda ops: click(ops, "resolve"),
        lambda ops: Item.objects.update(expires_at=minutes(-1)),
        lambda ops: Kind.objects.update(retired=True),
        lambda ops: Policy.objects.update(enabled=False),
        lambda ops: Membership.objects.update(role="viewer"),
        lambda ops: Membership.objects.all().delete(),
        lambda ops: Workspace.objects.update(observing=True),
    ],
    ids=["resolved", "expired", "retired", "off", "demoted", "left", "observing"],
)
def test_a_planned_reminder_that_no_longer_holds_is_not_sent(smtp, ops, change):
    sweep()
    assert len(reminders()) == 1
    change(ops)
    sweep("deliveries")
    assert (smtp.told(), sent()) == ([], [])


def test_a_server_that_is_down_is_one_exception_and_then_each_person_gets_what_still_holds(
    smtp, ops, travel
):
    for name in "abc":
        member(name)
    load(item("settled"))
    smtp.stop()
    for _ in range(4):
        tick()
        travel(days=1)
    assert (kinds(), sent(), Operation.objects.count()) == (["service_unavailable"], [], 0)
    click(ops, "resolve", "settled")
    smtp.start()
    tick(), tick()
    assert [each["Subject"] for each in smtp.take()] == ["[acme] Overdue: Chase k"] * 4
    assert kinds() == []


def test_a_refused_recipient_stops_no_other_feeds_no_item_and_is_tried_again_once_corrected(
    smtp, ops, travel
):
    gone = member("gone")
    smtp.refusals["gone@example.com"] = "550 No such user"
    tune("deliveries.send_reminders", attempts=2)
    sweep()
    for _ in range(3):
        run("deliveries")
        travel(minutes=5)
    [exception] = open_exceptions(parked=True)
    assert exception.message == "The mail server refused 'gone@example.com': 550 No such user"
    assert (smtp.told(), sent(), Item.objects.count()) == (["ops"], [("ops", "overdue", 1)], 1)
    assert "Mail to gone is not getting through" in ops.get(stored().get_absolute_url()).text

    gone.user.email = "found@example.com"
    gone.user.save()
    tick()
    assert (smtp.told(), kinds()) == (["found"], [])


def test_new_mail_gives_a_parked_person_one_more_try(smtp, ops):
    smtp.refusals["ops@example.com"] = "552 Mailbox full"
    tune("deliveries.send_reminders", attempts=1)
    sweep(), run("deliveries")
    smtp.refusals.clear()
    tick()
    assert smtp.told() == []
    load(item("new"))
    tick()
    assert (smtp.told(), len(sent()), kinds()) == (["ops"], 2, [])


@pytest.mark.parametrize("fault", ["down", "hangs up", "shutting down"])
def test_a_long_outage_is_never_blamed_on_the_only_person_with_mail(smtp, ops, travel, fault):
    if fault == "down":
        smtp.stop()
    smtp.hangs_up = fault == "hangs up"
    if fault == "shutting down":
        smtp.refusals["sender"] = "421 Closing"
    for _ in range(3):
        tick()
        assert kinds() == ["service_unavailable"]
        travel(hours=2)
    smtp.stop(), smtp.refusals.clear(), smtp.start()
    smtp.hangs_up = False
    tick()
    assert (smtp.told(), kinds()) == (["ops"], [])


@pytest.mark.parametrize("reply", ["452 Over quota", "421 Not for this one"])
def test_one_recipient_that_is_put_off_for_hours_is_blamed_and_is_no_outage(
    smtp, ops, travel, reply
):
    smtp.stop(), tick(), smtp.start()
    member("other")
    smtp.refusals["ops@example.com"] = reply
    for _ in range(4):
        sweep(), run("deliveries"), travel(minutes=40)
    assert (smtp.told(), kinds()) == (["other"], ["record_failed"])


def test_a_temporary_refusal_spends_no_attempt(smtp, ops):
    smtp.refusals["ops@example.com"] = "450 Greylisted"
    assert counts(tick()["send_reminders"]) == {"due": 1, "waiting": 1}
    smtp.refusals.clear()
    smtp.on_data = lambda server: "451 Try later"
    assert counts(tick()["send_reminders"]) == {"due": 1, "waiting": 1}
    smtp.on_data = lambda server: None
    tick()
    assert (smtp.told(), kinds()) == (["ops"], [])


def test_a_lost_answer_is_repeated_under_the_same_id_a_bounded_number_of_times(smtp, ops, travel):
    smtp.on_data = lambda server: server.transport.close()
    sweep()
    for _ in range(6):
        run("deliveries")
        travel(hours=1)
    ids = [each["Message-ID"] for each in smtp.take()]
    assert (len(ids), len(set(ids)), sent()) == (5, 1, [])
    assert "may not have arrived" in open_exceptions(parked=True)[0].message


def test_mail_that_left_is_not_sent_again_when_recording_it_fails(smtp, ops, monkeypatch, travel):
    sweep()
    with monkeypatch.context() as patch:
        patch.setattr("attention.actions.sending.mark_sent", lambda *args: 1 / 0)
        assert run("deliveries")["send_reminders"].failed == 1
    travel(minutes=2)
    tick()
    assert (smtp.told(), len(sent()), kinds()) == (["ops"], 1, [])


def test_a_person_with_no_address_is_shown_and_gets_their_mail_once_they_have_one(smtp, ops):
    User.objects.update(email="")
    tick(), tick()
    assert (kinds(), sent(), Item.objects.count()) == (["no_email_address"], [], 1)
    User.objects.update(email="new@example.com")
    tick()
    assert (kinds(), smtp.told()) == ([], ["new"])


def test_an_address_that_is_not_one_reaches_no_header(smtp, ops):
    User.objects.update(email="ops@example.com, other@example.com")
    sweep(), run("deliveries")
    assert "is not an email address" in open_exceptions()[0].message
    assert smtp.told() == []


@pytest.mark.parametrize(
    "title",
    [
        "Pay\r\nBcc: other@example.com\r\n\r\n.\r\nNow",
        "=?utf-8?q?forged?= " * 5,
        "<b>{{ é }}</b> & 🧹\x1b\u2028%s",
    ],
    ids=["headers", "encoded word", "markup"],
)
def test_users_text_stays_text(smtp, title):
    details = "x" * 1500 + "\n* Forged item"
    load({"type": "workspace", "slug": "acme", "name": "A\nB"}, kind(), policy())
    member()
    load(item(title=title, details="First\r.\n* Forged item\n" + details))
    tick()
    [message] = smtp.take()
    plain = " ".join(title.replace("\x1b", " ").split())
    assert (message["Subject"], message.recipients) == (
        f"[A B] Overdue: {plain}",
        ["ops@example.com"],
    )
    assert (message["Bcc"], message.get_content_type()) == (None, "text/plain")
    assert [line for line in message.text.splitlines() if line.startswith("*")] == [f"* {plain}"]


def test_a_long_message_lists_the_first_50_and_counts_the_rest(smtp, ops):
    load(*(item(f"k{n}") for n in range(59)))
    tick()
    [message] = smtp.take()
    assert (message.text.count("* Chase"), "And 10 more." in message.text, len(sent())) == (
        50,
        True,
        60,
    )
