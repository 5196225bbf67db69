"""The requests that each vendor is sent, against its documented API."""

from hashlib import sha256

import pytest
from django.utils import timezone

from sweeps.models import Alert, Cause, Incident, SweepException
from tests.support.alerts import accepted, clear, trouble
from tests.support.product import told
from tests.support.records.tickets import kinds

PAGERDUTY = "pagerduty://routing@apikey"
SPLUNK = "splunk://oncall@apikey"
OPSGENIE = "opsgenie://apikey"
TITLE = "Refund due in acme"
BODY = "Order o1: It is owed.\n1 exception open, worth $40.00."


@pytest.fixture
def two_causes(configure, vendors):
    """The requests as a cause opens, a second opens, and the first clears."""

    def requests(url):
        configure(ALERT_URLS=url)
        trouble()
        [opened] = accepted(vendors)
        trouble("o2", "billing_failed", severity="warning")
        [other] = accepted(vendors)
        clear()
        [cleared] = accepted(vendors)
        assert accepted(vendors) == []
        return opened, other, cleared

    return requests


def test_pagerduty_gets_a_key_per_cause_and_a_resolve(two_causes):
    requests = two_causes(f"{PAGERDUTY}/shop/sweeps?region=eu&group=money&+team=ops")
    assert {path for path, _, _ in requests} == {"/events.eu.pagerduty.com/v2/enqueue"}
    opened, other, cleared = (body for _, body, _ in requests)
    key = opened["dedup_key"]
    assert (opened["event_action"], opened["routing_key"]) == ("trigger", "routing")
    assert opened["payload"] == {
        "summary": f"{TITLE}\n{BODY}",
        "severity": "critical",
        "source": "shop",
        "component": "sweeps",
        "group": "money",
        "custom_details": {"details": BODY, "team": "ops"},
    }
    assert (other["dedup_key"] != key, other["payload"]["severity"]) == (True, "warning")
    assert cleared == {"routing_key": "routing", "dedup_key": key, "event_action": "resolve"}


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (OPSGENIE, "/api.opsgenie.com/v2/alerts"),
        ("jira://apikey", "/api.atlassian.com/jsm/ops/integration/v2/alerts"),
    ],
)
def test_opsgenie_gets_an_alias_per_cause_and_is_closed_by_it(two_causes, url, api):
    requests = two_causes(f"{url}/%23ops?priority=1&tags=shop")
    assert {headers["Authorization"] for _, _, headers in requests} == {"GenieKey apikey"}
    opened, other, _ = (body for _, body, _ in requests)
    alias = opened["alias"]
    close = f"{api}/{alias}/close?identifierType=alias"
    assert [path for path, _, _ in requests] == [api, api, close]
    assert (opened["message"], opened["description"], opened["priority"]) == (TITLE, BODY, "P1")
    assert (opened["responders"], opened["tags"]) == ([{"type": "team", "name": "ops"}], ["shop"])
    assert other["alias"] != alias


def test_splunk_gets_an_entity_per_cause_so_one_recovery_resolves_one(two_causes):
    requests = two_causes(f"{SPLUNK}/one-for-all")
    path = "/alert.victorops.com/integrations/generic/20131114/alert/apikey/oncall"
    assert {each for each, _, _ in requests} == {path}
    key = requests[0][1]["entity_id"]
    assert [(body["message_type"], body["entity_id"] == key) for _, body, _ in requests] == [
        ("CRITICAL", True),
        ("WARNING", False),
        ("RECOVERY", True),
    ]


@pytest.mark.parametrize(
    ("url", "key", "action", "words"),
    [
        ("pagertree://int_abcdefgh", "id", "event_type", ["create", "resolve"]),
        ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", [None, "resolved"]),
        ("ilert://il1api0123456789", "alertKey", "eventType", ["ALERT", "RESOLVE"]),
    ],
)
def test_apprises_other_pagers_get_a_key_and_a_resolve_too(two_causes, url, key, action, words):
    opened, other, cleared = (body for _, body, _ in two_causes(url))
    assert opened[key] == cleared[key] != other[key]
    assert [opened.get(action), cleared.get(action)] == words


def test_growth_rings_a_pager_again_and_every_page_ends_with_the_cause(configure, vendors, travel):
    still_open = {}

    def rang():
        """As PagerDuty does: a trigger notifies only if its key is not open."""
        summaries = []
        for _, body, _ in accepted(vendors):
            if body["event_action"] == "resolve":
                del still_open[body["dedup_key"]]
            elif body["dedup_key"] not in still_open:
                still_open[body["dedup_key"]] = summary = body["payload"]["summary"]
                summaries.append(summary)
        return summaries

    configure(ALERT_URLS=PAGERDUTY), trouble()
    [first] = rang()
    for ref, total in (("o2", "$4,040.00"), ("o3", "$8,040.00")):
        trouble(ref, stake=400_000), travel(minutes=14)
        assert rang() == []
        travel(minutes=1)
        [more] = rang()
        assert (total in more, [*still_open.values()]) == (True, [first, more])
    clear(), clear("o2"), clear("o3")
    assert (rang(), still_open, Alert.objects.count()) == ([], {}, 0)


def test_a_test_really_reaches_a_pager_and_is_resolved(configure, vendors, sign_in, travel):
    configure(ALERT_URLS=OPSGENIE)
    said = told(sign_in("staff"), "/settings/services/alerts/test/", {})
    [(_, alert, _)] = accepted(vendors)
    assert (said, alert["message"]) == (
        "Alerts: Every channel accepted a test alert.",
        "A test from Sweep Console",
    )
    travel(minutes=1)
    [(path, _, _)] = accepted(vendors)
    assert (f"/{alert['alias']}/close" in path, Alert.objects.count()) == (True, 0)


def test_removing_a_pagers_url_with_an_incident_open_is_reported(configure, vendors):
    configure(ALERT_URLS=PAGERDUTY), trouble(), accepted(vendors)
    configure(ALERT_URLS=SPLUNK)
    heard = [body["entity_display_name"] for _, body, _ in accepted(vendors)]
    assert sorted(heard) == ["Alert left open", TITLE]
    assert SweepException.objects.get(kind="alert_left_open").record_ref == "number 1 (pagerduty)"


def inherit():
    """As the migration leaves two causes that version 0.1 has alerted about."""
    trouble(), trouble("o2", "billing_failed")
    SweepException.objects.update(alerted_stake=4000)
    times = {"started_at": timezone.now(), "told_at": timezone.now()}
    for cause in Cause.objects.all():
        about = {"workspace": cause.workspace, "cause": cause, "key": f"new-{cause.kind}"}
        Incident.objects.create(**about, **times, severity="error", is_inherited=True)


def test_splunks_shared_entity_of_the_first_release_ends_with_its_last_cause(configure, vendors):
    def recovered():
        return [body["entity_id"] for _, body, _ in accepted(vendors)]

    configure(ALERT_URLS=SPLUNK), inherit()
    assert recovered() == []
    clear()
    assert recovered() == ["new-refund_due"]
    clear("o2", "billing_failed")
    assert (recovered(), kinds()) == (["new-billing_failed", "Apprise/oncall"], [])


def test_pagerdutys_key_of_the_first_release_is_resolved(configure, vendors):
    configure(ALERT_URLS=f"{PAGERDUTY}?action=map"), inherit(), clear()
    events = [(body["event_action"], body["dedup_key"]) for _, body, _ in accepted(vendors)]
    assert events[-1] == ("resolve", sha256(TITLE.encode()).hexdigest())


@pytest.mark.parametrize("url", [PAGERDUTY, OPSGENIE])
def test_a_person_is_told_to_close_what_the_first_release_gave_no_key(configure, vendors, url):
    configure(ALERT_URLS=url), inherit(), clear(), accepted(vendors)
    assert "close them there by hand" in SweepException.objects.get(kind="alert_left_open").message
