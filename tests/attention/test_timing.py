"""Quiet hours, digests, snoozes and downtime."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from attention.models import Preference
from sweeps.models import Backoff
from tests.support.product import (
    counts,
    load,
    run,
    serve,
    tune,
)
from tests.support.records.attention import (
    DAY,
    HOUR,
    TO_ADMINS,
    click,
    item,
    kind,
    member,
    policy,
    prefer,
    sweep,
    tick,
)
from tests.support.records.tickets import kinds

BERLIN = ZoneInfo("Europe/Berlin")
NIGHT = {"time_zone": "Europe/Berlin", "quiet_from": "22:00", "quiet_until": "07:00"}


@pytest.mark.parametrize(
    ("start", "end", "moment", "sent"),
    [
        (time(22), time(7), "2027-01-05T21:59:59+01:00", "2027-01-05T21:59:59+01:00"),
        (time(22), time(7), "2027-01-05T22:00:00+01:00", "2027-01-06T07:00:00+01:00"),
        (time(12), time(13), "2027-01-05T12:30:00+01:00", "2027-01-05T13:00:00+01:00"),
        (time(22), time(7), "2027-03-27T23:00:00+01:00", "2027-03-28T07:00:00+02:00"),
        (time(22), time(2, 30), "2027-03-28T01:00:00+01:00", "2027-03-28T03:30:00+02:00"),
        (time(22), time(2, 30), "2027-10-31T02:10:00+01:00", "2027-10-31T02:30:00+01:00"),
    ],
)
def test_quiet_hours_are_wall_time(start, end, moment, sent):
    preference = Preference(quiet_from=start, quiet_until=end)
    at = preference.after_quiet_hours(datetime.fromisoformat(moment), BERLIN)
    assert at == datetime.fromisoformat(sent)


def test_23_59_30_and_00_00_are_quiet_07_00_is_not_and_what_was_deferred_is_sent_once(smtp, go_to):
    go_to("2027-01-05T23:59:30+01:00")
    prefer(member(), **NIGHT)
    load(kind(), policy(), item("first"))
    assert counts(tick()["send_reminders"]) == {"due": 1, "waiting": 1}
    go_to("2027-01-06T00:00:00+01:00")
    load(item("second"))
    Backoff.objects.all().delete()  # So that midnight is judged for itself.
    tick()
    go_to("2027-01-06T06:59:00+01:00")
    tick()
    assert smtp.told() == []
    go_to("2027-01-06T07:00:00+01:00")
    tick(), tick()
    assert [each["Subject"] for each in smtp.take()] == ["[acme] 2 items need you"]


def test_ending_quiet_hours_lets_deferred_mail_go_at_once(smtp, go_to):
    go_to("2027-01-05T23:00+01:00")
    prefer(ops := member(), **NIGHT)
    load(kind(), policy(), item())
    tick()
    prefer(ops, time_zone="Europe/Berlin")
    serve("deliveries")
    assert smtp.told() == ["ops"]


@pytest.mark.parametrize(
    ("first", "wall"), [(date(2027, 3, 27), "08:00"), (date(2027, 10, 30), "02:30")]
)
def test_a_digest_keeps_its_local_time_across_a_clock_change_one_per_date(smtp, go_to, first, wall):
    go_to(datetime.combine(first, time(0, 30), BERLIN).isoformat())
    prefer(member(), time_zone="Europe/Berlin", digest_at=wall)
    load(kind(), policy(), item(due=None))
    sent = []
    for days in range(3):
        moment = datetime.combine(first + timedelta(days), time.fromisoformat(wall), BERLIN)
        for minutes_after in (-1, 0, 60):
            go_to((moment.astimezone(UTC) + timedelta(minutes=minutes_after)).isoformat())
            tick()
            local = f"{timezone.now().astimezone(BERLIN):%F %H:%M}"
            sent += [(local, each["Subject"]) for each in smtp.take()]
    subject = "[acme] Daily digest: 1 open item"
    assert sent == [(f"{first + timedelta(days)} {wall}", subject) for days in range(3)]


def test_a_digest_is_never_empty_nor_made_up_for_later(smtp, go_to):
    go_to("2027-01-05T07:00Z")
    prefer(ops := member(), digest_at="08:00")
    member("boss", "admin")
    load(kind(), policy(), item("theirs", None, audience=["role:admin"]), item("snoozed", None))
    click(ops, "snooze", "snoozed", hours=4)
    go_to("2027-01-05T08:00Z")
    tick()
    go_to("2027-01-05T15:00Z")
    tick()
    assert smtp.told() == []
    go_to("2027-01-06T08:00Z")
    tick()
    [digest] = smtp.take()
    assert ("Chase snoozed" in digest.text, "Chase theirs" in digest.text) == (True, False)


def test_a_missed_digest_that_is_empty_does_not_use_up_the_next(smtp, go_to):
    go_to("2027-01-05T07:00Z")
    prefer(member(), digest_at="08:00")
    load(kind(), policy())
    sweep()
    go_to("2027-01-06T01:00Z")
    tick()
    load(item(due=None))
    go_to("2027-01-06T08:00Z")
    tick()
    assert smtp.told() == ["ops"]


def test_a_digest_asked_for_or_saved_again_a_minute_before_its_time_is_on_time(smtp, go_to):
    go_to("2027-01-05T07:59Z")
    ops = member()
    load(kind(), policy(), item(due=None))
    prefer(ops, digest_at="08:00"), serve("attention"), prefer(ops, digest_at="08:00")
    go_to("2027-01-05T08:00Z")
    sweep("deliveries")
    assert smtp.told() == ["ops"]


def test_a_person_whose_digest_was_parked_gets_the_next_days(smtp, go_to):
    go_to("2027-01-05T07:00Z")
    prefer(member(), digest_at="08:00")
    load(kind(), policy(), item(due=None))
    smtp.refusals["ops@example.com"] = "552 Mailbox full"
    tune("deliveries.send_reminders", attempts=1)
    go_to("2027-01-05T08:00Z")
    sweep(), run("deliveries"), smtp.refusals.clear()
    go_to("2027-01-06T08:00Z")
    tick()
    assert (smtp.told(), kinds()) == (["ops"], [])


def test_moving_the_digest_makes_no_second_one_that_day_and_turning_it_off_stops_it(smtp, go_to):
    go_to("2027-01-05T07:00Z")
    prefer(ops := member(), digest_at="08:00")
    load(kind(), policy(), item(due=None))
    go_to("2027-01-05T08:00Z")
    tick()
    prefer(ops, digest_at="09:00")
    go_to("2027-01-05T09:00Z")
    tick()
    go_to("2027-01-06T01:00Z")
    tick()
    go_to("2027-01-06T09:00Z")
    prefer(ops)
    tick()
    assert smtp.told() == ["ops"]


@pytest.mark.parametrize("first", ["attention", "deliveries"])
def test_after_four_days_of_downtime_each_person_gets_one_message(smtp, go_to, first):
    go_to("2027-01-05T07:00Z")
    prefer(member(), digest_at="08:00"), member("boss", "admin")
    load(
        kind(**TO_ADMINS),
        policy(),
        item("before"),
        item("during", DAY),
        item("soon", 4 * DAY + HOUR),
    )
    sweep()
    go_to("2027-01-09T06:00Z")
    sweep(first), tick(), tick()
    go_to("2027-01-09T07:59Z")
    tick()
    messages = smtp.take()
    assert sorted(each["To"] for each in messages) == ["boss@example.com", "ops@example.com"]
    assert {each.text.count("* Chase") for each in messages} == {3}


def test_mail_waits_only_ten_minutes_for_a_planner_that_does_not_come(smtp, travel):
    member()
    load(kind(), policy(), item())
    sweep()
    travel(days=2)
    assert sweep("deliveries")["send_reminders"].waiting == 1
    travel(minutes=10)
    sweep("deliveries")
    assert smtp.told() == ["ops"]


def test_a_wait_for_mail_that_was_dropped_does_not_shorten_the_next(smtp, travel):
    ops = member()
    load(kind(), policy(), item())
    sweep(), travel(days=1), sweep("deliveries"), click(ops, "resolve")
    load(item("second"))
    sweep(), travel(days=1)
    assert sweep("deliveries")["send_reminders"].waiting == 1


def test_a_snooze_puts_off_one_persons_reminders(smtp, travel):
    early, late, _ = member("early"), member("late"), member("other")
    load(kind(), policy(), item())
    click(early, "snooze", hours=4)
    sweep()
    click(late, "snooze", hours=24)
    tick()
    assert smtp.told() == ["other"]
    travel(hours=4)
    tick()
    assert smtp.told() == ["early"]
    click(late, "wake")
    tick()
    assert smtp.told() == ["late"]
