"""Operator alerts through Apprise, the heartbeat, and structured logs."""

import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from sweeps import Service, Unavailable, checks
from sweeps.models import Alert, Cause, Schedule
from sweeps.monitoring import heartbeat
from tests.lab.models import Ticket
from tests.support.alerts import accepted, clear, deliver, titles, trouble
from tests.support.product import counts, load, manage, run, tune
from tests.support.records.commerce import grant
from tests.support.records.tickets import closing, kinds, open_exceptions, tickets


@pytest.fixture
def alerts(configure, receiver):
    """Runs the deliveries sweep, and returns the titles that arrived."""
    configure(ALERT_URLS=f"json://{receiver.address}/first")

    def arrived():
        assert run("deliveries")["send_alerts"].status != "failed"
        return [each["title"] for each in receiver.take()]

    return arrived


def test_a_cause_is_one_alert_once_it_needs_a_person_and_one_when_it_is_over(
    lab, alerts, travel, sign_in
):
    tickets(3)
    closing(lab, bad={"t0", "t1", "u0"}, attempts=2)
    run(lab)
    assert alerts() == []
    travel(minutes=2), run(lab)
    assert (alerts(), alerts()) == (["Records are parked in “close tickets” in acme"], [])
    for exception in open_exceptions():
        sign_in().post(f"/exceptions/{exception.pk}/snooze/", {"hours": 1})
    assert alerts() == []
    Ticket.objects.update(state="closed"), run(lab)
    assert (alerts(), alerts()) == (["Cleared in acme: Records are parked in “close tickets”"], [])
    tickets(1, "u"), tune("lab.close_tickets", attempts=1), run(lab)
    assert len(alerts()) == 1


def test_an_outage_is_one_alert_with_its_cause_and_a_link(lab, alerts, receiver, settings):
    settings.SWEEPS_PUBLIC_URL = "https://sweeps.example.com"
    tickets(3), tickets(3, "b", "bolt")
    down = Unavailable("It does not answer.", outage=True)
    closing(lab, bad={"t0", "b0"}, error=down, service=Service("gateway"))
    run(lab), run("deliveries")
    [alert] = receiver.take()
    assert (alert["title"], alert["type"]) == ("gateway is unavailable", "failure")
    assert alert["message"].splitlines() == [
        "gateway is unavailable: It does not answer.",
        f"1 exception open. https://sweeps.example.com/exceptions/?cause={Cause.objects.get().pk}",
    ]


def test_an_alert_goes_without_its_link_while_the_console_is_broken(lab, alerts, settings):
    settings.SWEEPS_PUBLIC_URL, settings.ROOT_URLCONF = "https://sweeps.example.com", "broken"
    park(lab)
    assert alerts() == ["Records are parked in “close tickets” in acme"]


def test_an_outage_that_changes_its_wording_is_still_one_alert(lab, alerts):
    tickets(1)
    down = Unavailable("", outage=True)
    closing(lab, bad={"t0"}, error=down, service=Service("gateway"))
    heard = []
    for words in ("Refused.", "Timed out.", "Refused."):
        down.args = (words,)
        run(lab)
        heard += alerts()
    Ticket.objects.update(state="closed"), run(lab)
    assert heard + alerts() == ["gateway is unavailable", "Cleared: gateway is unavailable"]


def park(lab):
    tickets(1)
    closing(lab, bad={"t0"}, attempts=1)
    run(lab)


def test_an_alert_waits_out_its_channels_outage(lab, alerts, receiver, travel):
    park(lab)
    receiver.broken.add("/first")
    for _ in range(3):
        assert alerts() == []
        travel(hours=2)
    assert kinds() == ["alert_channel_failed", "record_failed"]
    receiver.broken.clear()
    assert (len(alerts()), alerts(), kinds()) == (1, [], ["record_failed"])


@pytest.fixture
def two_urls(configure, receiver):
    configure(ALERT_URLS=f"json://u:hunter2@{receiver.address}/a,json://{receiver.address}/b")


def test_a_broken_channel_neither_loses_nor_repeats_anothers_alert_or_resolve(two_urls, receiver):
    opened, cleared = "Refund due in acme", "Cleared in acme: Refund due"
    receiver.broken = {"/a"}
    trouble()
    assert (titles(receiver), titles(receiver)) == ([("/b", opened)], [])
    receiver.broken = {"/b"}
    assert titles(receiver) == [("/a", opened)]
    clear()
    assert (titles(receiver), titles(receiver)) == ([("/a", cleared)], [])
    receiver.broken = set()
    assert (titles(receiver), titles(receiver)) == ([("/b", cleared)], [])
    assert (Alert.objects.count(), kinds()) == (0, [])


def test_a_channel_that_stays_broken_is_named_to_the_others_without_its_address(
    two_urls, receiver, travel
):
    receiver.broken = {"/a"}
    trouble(), titles(receiver), travel(minutes=5), deliver()
    [(path, alert, _)] = accepted(receiver)
    assert (path, alert["title"]) == ("/b", "Alert channel failed")
    assert alert["message"].startswith("Alert destination number 1 (json): It is not taking")
    receiver.broken = set()
    assert titles(receiver) + titles(receiver) == [
        ("/a", "Refund due in acme"),
        ("/b", "Cleared: Alert channel failed"),
    ]


def test_one_alert_that_a_channel_refuses_holds_up_no_other(alerts, receiver):
    receiver.answer = lambda body: (400 if b"Refund" in body else 200, {})
    trouble(), alerts(), alerts(), trouble("o2", "billing_failed")
    assert alerts() + alerts() == ["Billing failed in acme"]
    clear("o2", "billing_failed")
    assert alerts() + alerts() == ["Cleared in acme: Billing failed"]


def test_a_corrected_url_hears_of_what_is_open(alerts, receiver, configure, travel):
    receiver.broken.add("/first")
    trouble(), alerts(), travel(minutes=5), alerts()
    configure(ALERT_URLS=f"json://{receiver.address}/second")
    assert (alerts(), kinds()) == (["Refund due in acme"], ["refund_due"])


def test_a_run_without_the_runners_environment_loses_no_resolve(alerts, receiver, configure):
    trouble(), alerts(), clear()
    configure(ALERT_URLS=""), deliver()
    configure(ALERT_URLS=f"json://{receiver.address}/first")
    assert alerts() == ["Cleared in acme: Refund due"]


def test_a_growing_cause_alerts_again_in_one_bundle_every_15_minutes(alerts, receiver, travel):
    trouble(), alerts()
    trouble("o2", stake=1000), trouble("o3", stake=400_000), travel(minutes=14)
    assert alerts() == []
    travel(minutes=1), deliver()
    [alert] = receiver.take()
    assert (alert["title"], alert["type"]) == ("More in acme: Refund due", "failure")
    assert alert["message"].splitlines() == [
        "Order o3: It is owed.",
        "2 exceptions new or larger since the last alert.",
        "3 exceptions open, worth $4,050.00.",
    ]
    trouble("o4"), clear("o3"), travel(minutes=14)  # The count and the money have not risen.
    assert alerts() == []
    travel(minutes=1)
    assert len(alerts()) == 1
    clear("o4"), trouble(stake=100), travel(hours=1)
    assert alerts() == []
    trouble(stake=900_000)
    assert len(alerts()) == 1


def test_a_record_is_news_when_it_is_parked_though_it_began_to_fail_earlier(lab, alerts, travel):
    bad = {"t0", "u0"}
    closing(lab, bad=bad, attempts=2)
    tickets(1), run(lab), travel(minutes=2), tickets(1, "u"), run(lab)
    assert len(alerts()) == 1
    travel(minutes=15)
    assert alerts() == []
    run(lab)
    assert alerts() == ["More in acme: Records are parked in “close tickets”"]


def test_with_no_url_alerts_are_unconfigured_and_a_bad_one_fails_the_checks(lab, configure):
    park(lab)
    result = run("deliveries")["send_alerts"]
    assert (result.status, counts(result)) == ("unconfigured", {})
    configure(ALERT_URLS="slak://hunter2")
    assert [each.msg for each in checks.check_alert_urls()] == [
        "Alert URL number 1 (slak) cannot be used. The address is incomplete, or its service or an"
        " option is unknown."
    ]


def test_the_heartbeat_is_sent_only_while_every_sweep_is_running(
    configure, receiver, travel, caplog
):
    configure(HEARTBEAT_URL=f"http://{receiver.address}/hunter2")
    manage("sweep"), manage("sweep", "housekeeping", "deliveries", "--dry-run")
    assert receiver.take() == []  # When deliveries ran, housekeeping never had.
    manage("sweep", "deliveries")
    assert receiver.take() == ["/hunter2"]
    receiver.broken.add("/hunter2")
    assert manage("sweep", "deliveries").code == 0
    [failure] = open_exceptions(kind="heartbeat_failed")
    assert "answered with 500" in failure.message
    assert "hunter2" not in failure.message + caplog.text
    receiver.broken.clear()
    paused = Schedule.objects.create(sweep="deliveries", enabled=False)
    (
        manage("sweep", "deliveries"),
        paused.delete(),
        travel(minutes=10),
        manage("sweep", "deliveries"),
    )
    assert receiver.take() == []


@pytest.mark.parametrize("reason", ["not found", "rate limited"])
def test_a_heartbeat_that_the_monitor_ignores_is_a_failure(configure, receiver, reason):
    configure(HEARTBEAT_URL=f"http://{receiver.address}/")
    receiver.reply = f"OK ({reason})".encode()
    assert reason in heartbeat.beat()


def test_a_mistyped_heartbeat_needs_a_person_until_a_ping_counts(configure, receiver, sign_in):
    configure(HEARTBEAT_URL=f"http://{receiver.address}/")
    receiver.reply = b"OK (not found)"
    manage("sweep"), manage("sweep", "deliveries")
    [failure] = open_exceptions()
    assert "not found" in sign_in("staff").get(failure.get_absolute_url()).text
    receiver.reply = b"OK"
    manage("sweep", "deliveries")
    assert kinds() == []


def test_the_heartbeat_signs_in_and_follows_a_redirect(configure, receiver):
    configure(HEARTBEAT_URL=f"http://ada:p%40ss@{receiver.address}/old")
    answers = [(200, {}), (301, {"Location": "/new"})]
    receiver.answer = lambda body: answers.pop()
    assert heartbeat.beat() == ""
    [(path, _, headers)] = receiver.accepted
    assert (path, headers["Authorization"]) == ("/new", "Basic YWRhOnBAc3M=")
    receiver.answer = lambda body: (301, {"Location": "/new"})
    assert "answered with 301" in heartbeat.beat()


@pytest.mark.parametrize("variable", ["HEARTBEAT_URL", "METRICS_TOKEN"])
def test_a_bad_setting_is_named(configure, variable):
    with pytest.raises(ImproperlyConfigured, match=variable):
        configure(**{variable: "short"})


@pytest.mark.sqlite
def test_json_logs_carry_run_pass_workspace_and_counts(installation):
    load(grant("a"), grant("b"), grant(workspace="bolt"))
    ended = installation.manage("sweep", "checkout", LOG_FORMAT="json")
    lines = [json.loads(line) for line in ended.error.splitlines()]
    assert sorted(
        (each["pass"], each["workspace"], each["done"], each["failed"]) for each in lines
    ) == [
        ("expire_grants", "acme", 2, 0),
        ("expire_grants", "bolt", 1, 0),
    ]
    assert lines[0].keys() >= {"time", "level", "message", "run", "sweep"}
