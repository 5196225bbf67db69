"""A workspace's own alert destinations, through Settings."""

import json

import pytest

from sweeps.models import Alert, Destination, SweepException, Workspace
from tests.support.alerts import accepted, clear, deliver, titles, trouble
from tests.support.product import export, told
from tests.support.records.tickets import kinds
from tests.support.tables import database_text

PAGE = "/settings/workspaces/acme/alerts/"


@pytest.fixture
def admin(sign_in, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    return sign_in("admin")


def add(client, url, name="On call", severity=""):
    """Returns the page if it has refused."""
    response = client.post(PAGE, {"name": name, "url": url, "severity": severity})
    return response.text if response.status_code == 200 else None


def press(client, verb):
    return told(client, f"{PAGE}{Destination.objects.latest('pk').pk}/{verb}/", {})


def test_it_hears_its_workspace_at_its_severity_and_the_installation_hears_all(
    admin, receiver, configure
):
    configure(ALERT_URLS=f"json://{receiver.address}/all")
    for severity in ("error", "warning", ""):
        assert add(admin, f"http://{receiver.address}/{severity}", severity=severity) is None
    trouble(), trouble("o2", "billing_failed", severity="warning"), trouble("o3", workspace="bolt")
    assert titles(receiver) == [
        ("/", "Billing failed in acme"),
        ("/", "Refund due in acme"),
        ("/all", "Billing failed in acme"),
        ("/all", "Refund due in acme"),
        ("/all", "Refund due in bolt"),
        ("/error", "Refund due in acme"),
        ("/warning", "Billing failed in acme"),
    ]


def test_a_new_destination_hears_of_what_is_open_and_the_others_do_not_again(admin, receiver):
    trouble(), add(admin, f"http://{receiver.address}/first")
    [(_, first, _)] = accepted(receiver)
    add(admin, f"http://{receiver.address}/second")
    [(path, second, _)] = accepted(receiver)
    assert (path, second) == ("/second", first)
    assert (first["status"], first["kind"], first["workspace"]) == ("opened", "refund_due", "acme")


def test_chats_get_text_that_mentions_nobody(admin, vendors):
    add(admin, "https://hooks.slack.com/services/T/B/x"), add(admin, "https://discord.com/api/x")
    Workspace.objects.update(name="<!channel> [a](b)"), trouble()
    sent = {path: body for path, body, _ in accepted(vendors)}
    assert "in &lt;!channel&gt;" in sent["/hooks.slack.com/services/T/B/x"]["text"]
    discord = sent["/discord.com/api/x"]
    assert (discord["allowed_mentions"], "[a] (b)" in discord["content"]) == ({"parse": []}, True)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("http://{}/hunter2", "is a private address"),
        ("alertmanager://user:hunter2@{}", "is a private address"),
        ("json://{}/hunter2", "must start with one of"),
        ("syslog://hunter2", "must start with one of"),
        ("dbus://hunter2", "must start with one of"),
        ("slack://a/b/hunter2?template=notes.json", "must start with one of"),
        ("https://alert.victorops.com/hunter2", "as splunk://"),
        ("hunter2", "must start with one of"),
        ("https:///hunter2", "needs a host name"),
        ("alertmanager://127.0.0.1:99999/hunter2", "needs a host name"),
        ("pagerduty://hunter2", "is incomplete"),
        ("opsgenie://hunter2 json://{}", "one address"),
        ("opsgenie://x?apikey=hunter2%0D%0Ax", "must be ASCII"),
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(sign_in, receiver, url, why):
    page = add(sign_in("admin"), url.format(receiver.address))
    assert (why in page, "hunter2" in page, Destination.objects.count()) == (True, False, 0)


def test_the_same_address_and_an_eleventh_are_refused(admin):
    assert [add(admin, f"opsgenie://key{n}") for n in range(9)] == [None] * 9
    assert "is a destination already" in add(admin, "opsgenie://key0")
    assert add(admin, "opsgenie://key9") is None
    assert "can have 10 destinations" in add(admin, "opsgenie://key10")


@pytest.mark.parametrize("scheme", ["http", "alertmanager"])
def test_the_guard_is_asked_again_when_sending(admin, receiver, configure, scheme):
    add(admin, f"{scheme}://{receiver.address}/")
    configure(WEBHOOK_ALLOWED_NETWORKS="")
    trouble(), deliver()
    assert "is a private address" in press(admin, "test")
    assert ("is a private address" in admin.get(PAGE).text, receiver.requests) == (True, [])


def test_a_redirect_is_not_followed(admin, receiver):
    add(admin, f"http://{receiver.address}/")
    receiver.answer = lambda body: (307, {"Location": f"http://{receiver.address}/elsewhere"})
    assert ("answered 307" in press(admin, "test"), len(receiver.requests)) == (True, 1)


def test_a_failing_one_is_reported_in_its_workspace_without_its_secret(
    admin, receiver, travel, caplog
):
    add(admin, f"http://user:hunter2@{receiver.address}/hunter2")
    receiver.broken.add("/hunter2")
    trouble(), deliver(), travel(minutes=11), deliver()
    failure = SweepException.objects.get(kind="alert_channel_failed", workspace__slug="acme")
    pages = [PAGE, "/", "/audit/", "/stranded/", "/attention/", failure.get_absolute_url()]
    pages += ["/stranded/?name=deliveries.send_alerts", "/sweeps/deliveries/"]
    responses = [admin.get(each, follow=True) for each in pages]
    assert {each.status_code for each in responses} == {200}
    shown = "".join(each.text for each in responses) + press(admin, "test") + caplog.text
    shown += json.dumps(export()) + database_text()
    assert ("It answered 500." in shown, "hunter2" in shown) == (True, False)
    press(admin, "remove")
    assert (kinds(), Destination.objects.count()) == (["refund_due"], 0)


def test_a_test_is_resolved_at_once_where_the_runner_sends_nothing(admin, vendors):
    Workspace.objects.update(observing=True), add(admin, "pagerduty://routing@events")
    assert press(admin, "test").endswith("On call accepted a test alert.")
    assert [each["event_action"] for each in vendors.take()] == ["trigger", "resolve"]


def test_removing_a_pager_resolves_its_incidents_first(admin, vendors):
    add(admin, "pagerduty://routing@events"), trouble()
    [(_, opened, _)] = accepted(vendors)
    press(admin, "remove"), trouble("o2", "billing_failed")
    [(_, ended, _)] = accepted(vendors)
    assert (ended["event_action"], ended["dedup_key"]) == ("resolve", opened["dedup_key"])
    clear()
    assert (accepted(vendors), Destination.objects.count(), Alert.objects.count()) == ([], 0, 0)


def test_a_removed_pager_that_takes_no_resolve_for_an_hour_is_reported(admin, vendors, travel):
    add(admin, "pagerduty://routing@events"), trouble(), deliver()
    vendors.broken.add("/events.pagerduty.com/v2/enqueue")
    press(admin, "remove"), deliver(), travel(minutes=61), deliver()
    assert (kinds(), Destination.objects.count()) == (["alert_left_open", "refund_due"], 0)
    left_open = SweepException.objects.get(kind="alert_left_open")
    assert "by hand" in admin.get(left_open.get_absolute_url()).text


def test_a_pager_that_is_replaced_by_itself_ends_up_with_the_incident_open(admin, vendors):
    add(admin, "pagerduty://routing@events"), trouble()
    [(_, opened, _)] = accepted(vendors)
    press(admin, "remove"), add(admin, "pagerduty://routing@events", severity="error")
    vendors.answer = lambda body: (400 if b'"resolve"' in body else 200, {})
    deliver()
    vendors.answer = lambda body: (200, {})  # The resolve arrives after the new trigger.
    deliver(), deliver(), deliver()
    last = vendors.take()[-1]
    assert (last["event_action"], last["dedup_key"]) == ("trigger", opened["dedup_key"])
