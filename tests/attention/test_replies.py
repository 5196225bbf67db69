"""Whom a mail server's refusal is blamed on, from a real server's reply at each stage."""

import pytest

from attention.mail import transport
from sweeps import Refused, Unavailable
from sweeps.models import Backoff
from tests.support.product import load, run, tune
from tests.support.records.attention import item, member, sweep, tick
from tests.support.records.tickets import kinds, open_exceptions

TO = "relay@client.example"  # Its words must not count as the server's.
RELAY_DENIED = f"554 5.7.1 <{TO}>: Relay access denied"
REPLIES = {
    ("outage", "MAIL"): ["553 5.7.1 Not yours", "530 5.7.0 Must issue a STARTTLS command first"],
    ("outage", "RCPT"): [
        RELAY_DENIED,
        f"454 4.7.1 <{TO}>: Relay access denied",
        "550 relay not permitted",
        "550 5.7.54 SMTP; Unable to relay recipient in non-accepted domain",
        "553 sorry, that domain isn't in my list of allowed rcpthosts (#5.7.1)",
        "554 5.7.1 <unknown[192.0.2.1]>: Client host rejected: Access denied",
        "450 4.7.25 Client host rejected: cannot find your hostname, [192.0.2.1]",
        "504 5.5.2 <box>: Helo command rejected: need fully-qualified hostname",
        "553 5.7.1 <a@b.example>: Sender address rejected: not owned by user a",
        "550 5.1.0 <a@b.example>: Sender address rejected: User unknown in local recipient table",
        "450 4.1.8 Domain not found",
        "530 5.7.0 Who are you?",
        "550 SMTP AUTH is required for message submission on port 587",
        "452 4.3.1 Insufficient system storage",
    ],
    ("outage", "DATA"): [
        "550 The from address does not match a verified Sender Identity.",
        "554 Message rejected: These identities failed the check: ops@acme.example",
        "550 5.7.60 SMTP; Client does not have permissions to send as this sender",
        "554 5.2.252 SendAsDenied",
        "550 5.4.5 Daily user sending limit exceeded.",
        "550 5.7.26 This mail has been blocked",
    ],
    ("refused", "RCPT"): [
        f"550 5.1.1 <{TO}>: Recipient address rejected: User unknown in relay recipient table",
        f"550 <{TO}>: Recipient address rejected: User unknown in relay recipient table",
        f"550 <{TO}>... User unknown",
        "550 5.2.1 The account is disabled",
        "553 5.1.3 Bad recipient address syntax",
        "552 Too much is stored",
    ],
    ("refused", "DATA"): ["552 5.3.4 Message size exceeds fixed limit"],
    ("put off", "RCPT"): ["450 4.7.1 Client host rejected: Greylisted", "452 4.2.2 Over quota"],
    ("unclear", "RCPT"): [
        f"554 5.7.1 <{TO}>: Recipient address rejected: Access denied",
        "550 Administrative prohibition",
    ],
    ("unclear", "DATA"): ["554 5.7.1 Rejected as spam", "554 5.2.2 mailbox full"],
}


@pytest.mark.parametrize(("blamed", "stage"), REPLIES)
def test_a_reply_is_blamed_on_us_on_the_letter_or_on_neither(smtp, configure, blamed, stage):
    def outcome(reply):
        smtp.refusals = {"MAIL": {"sender": reply}, "RCPT": {TO: reply}}.get(stage, {})
        smtp.on_data = lambda server: reply
        with pytest.raises((Refused, Unavailable), match=reply[:3]) as raised:
            transport.send({"to": TO, "subject": "Hi", "body": "Hi", "message_id": "<1@test>"})
        words = {True: "outage", False: "put off", None: "unclear"}
        return "refused" if raised.type is Refused else words[raised.value.outage]

    configure(EMAIL_URL=f"{smtp.url}?from=ops@acme.example")
    replies = REPLIES[blamed, stage]
    assert {each: outcome(each) for each in replies} == dict.fromkeys(replies, blamed)


@pytest.mark.parametrize(
    ("reply", "others"), [(RELAY_DENIED, ""), (RELAY_DENIED, "ab"), ("550 Not today", "ab")]
)
def test_a_relay_that_refuses_everyone_parks_nobody_and_all_is_sent_once_it_is_repaired(
    smtp, ops, travel, reply, others
):
    everyone = [*(member(name).user.username for name in others), "ops"]
    smtp.refusals = {f"{name}@example.com": reply for name in everyone}
    sweep()
    for _ in range(7):
        run("deliveries"), travel(minutes=90)
    assert (kinds(), Backoff.objects.parked().count()) == (["service_unavailable"], 0)
    assert reply in open_exceptions()[0].message
    smtp.refusals.clear()
    tick()
    assert (smtp.told(), kinds()) == (everyone, [])


def test_a_relay_that_serves_only_some_domains_holds_up_none_of_their_mail(smtp, ops, travel):
    member("abroad"), member("zed")
    smtp.refusals["abroad@example.com"] = RELAY_DENIED
    for key in ("first", "second"):
        load(item(key))
        for _ in range(3):
            tick(), travel(minutes=1)
        assert smtp.told() == ["ops", "zed"]


def test_mail_parked_by_a_refusal_with_no_culprit_goes_once_the_server_is_repaired(
    smtp, ops, travel
):
    member("gone")
    smtp.refusals = {"ops@example.com": "550 Not today", "gone@example.com": "550 No such user"}
    tune("deliveries.send_reminders", attempts=1), sweep()
    for _ in range(4):
        run("deliveries"), travel(minutes=61)
    assert (kinds(), Backoff.objects.parked().count()) == (["record_failed"] * 2, 2)
    smtp.refusals.clear()
    run("deliveries")
    assert (smtp.told(), [each.record_ref for each in open_exceptions()]) == (["ops"], ["gone"])
