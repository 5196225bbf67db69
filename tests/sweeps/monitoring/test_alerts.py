"""Operator alerts through Apprise, the heartbeat, and structured logs."""

import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from sweeps import Service, Unavailable, checks
from sweeps.models import Cause, Schedule, SweepException
from tests.lab.models import Ticket
from tests.support.product import counts, load, manage, run, tune
from tests.support.records.commerce import grant
from tests.support.records.tickets import closing, kinds, open_exceptions, tickets


@pytest.fixture
def alerts(configure, receiver):
    """Runs the deliveries sweep, and returns the titles that arrived."""
    configure(ALERT_URLS=f"json://{receiver.address}/first")

    def titles():
        assert run("deliveries")["send_alerts"].status != "failed"
        return [each["title"] for each in receiver.take()]

    return titles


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
    titles = []
    for words in ("Refused.", "Timed out.", "Refused."):
        down.args = (words,)
        run(lab)
        titles += alerts()
    Ticket.objects.update(state="closed"), run(lab)
    assert titles + alerts() == ["gateway is unavailable", "Cleared: gateway is unavailable"]


def park(lab):
    tickets(1)
    closing(lab, bad={"t0"}, attempts=1)
    run(lab)


def test_an_alert_waits_out_its_channels_outage_which_is_itself_no_alert(
    lab, alerts, receiver, travel
):
    park(lab)
    receiver.broken.add("/first")
    for _ in range(2):
        assert alerts() == []
        travel(hours=2)
    assert kinds() == ["record_failed", "service_unavailable"]
    receiver.broken.clear()
    assert (len(alerts()), alerts(), kinds()) == (1, [], ["record_failed"])


def test_a_broken_channel_is_shown_without_its_address_and_the_others_get_one_alert(
    lab, alerts, receiver, configure
):
    configure(
        ALERT_URLS=f"json://u:hunter2@{receiver.address}/first,json://{receiver.address}/second"
    )
    receiver.broken.add("/first")
    park(lab)
    assert (len(alerts()), alerts()) == (1, [])
    failure = SweepException.objects.get(kind="alert_channel_failed")
    assert failure.message == "An alert went out, but not through number 1 (json)."
    receiver.broken.clear(), Ticket.objects.update(state="closed"), run(lab)
    assert (len(alerts()), kinds()) == (2, [])


def test_with_no_url_alerts_are_unconfigured_and_a_bad_one_fails_the_checks(lab, configure):
    park(lab)
    result = run("deliveries")["send_alerts"]
    assert (result.status, counts(result)) == ("unconfigured", {})
    configure(ALERT_URLS="slak://hunter2")
    assert [each.msg for each in checks.check_alert_urls()] == [
        "Apprise cannot use alert URL number 1 (slak)."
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
    assert ("answered with 500" in caplog.text, "hunter2" in caplog.text) == (True, False)
    receiver.broken.clear()
    paused = Schedule.objects.create(sweep="deliveries", enabled=False)
    (
        manage("sweep", "deliveries"),
        paused.delete(),
        travel(minutes=10),
        manage("sweep", "deliveries"),
    )
    assert receiver.take() == []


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
