import re
import subprocess
from pathlib import Path

import pytest
from django.db import connection
from django.db.models import BooleanField, Q
from django.db.models.expressions import RawSQL
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from sweeps import Due
from sweeps.models import Run, Workspace
from sweeps.monitoring import backlogs
from tests.lab.models import Ticket
from tests.support.alerts import deliver, trouble
from tests.support.product import ApplicationClient, manage, run, tune
from tests.support.programs import promtool
from tests.support.records.tickets import closing, tickets

TOKEN = "a-token-for-prometheus"


@pytest.fixture
def scrape(configure):
    configure(METRICS_TOKEN=TOKEN)
    return lambda: (
        ApplicationClient().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    )


def of_pass(text, name="close_tickets"):
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {
        each.labels.get("outcome")
        or each.labels.get("state")
        or each.name.removeprefix("sweeps_pass_"): each.value
        for each in samples
        if each.labels.get("pass") == name
    }


def test_only_the_token_opens_it(configure, sign_in):
    def status(client, header):
        return client.get("/metrics", headers={"Authorization": header}).status_code

    assert status(ApplicationClient(), "Bearer ") == 401
    configure(METRICS_TOKEN=TOKEN)
    assert {status(sign_in(), each) for each in ("", "Bearer é", f"Basic {TOKEN}")} == {401}


def test_a_hosts_settings_neither_open_it_nor_send_a_monitor_to_sign_in(settings):
    settings.SWEEPS_METRICS_TOKEN = settings.SWEEPS_ALERT_URLS = None
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]
    client = ApplicationClient(headers={"Authorization": "Bearer None"})
    statuses = [
        client.get(path).status_code for path in ("/metrics", "/healthz", "/healthz/sweeps")
    ]
    assert statuses == [401, 200, 503]


def test_a_pass_has_its_last_success_backlog_age_exceptions_and_outcomes(lab, scrape, travel):
    tickets(3), tickets(4, "watched", "bolt")
    Workspace.objects.filter(slug="bolt").update(observing=True)
    closing(lab, bad={"t0"})
    before = of_pass(scrape())
    assert (before["backlog"], before["never run"], before["last_success_timestamp_seconds"]) == (
        3,
        1,
        0,
    )
    run(lab)
    ran_at = timezone.now().timestamp()
    travel(hours=1)  # The runner has died.
    after = of_pass(text := scrape())
    assert after.pop("oldest_age_seconds") == pytest.approx(3900, abs=60)
    assert after.pop("last_success_timestamp_seconds") == pytest.approx(ran_at, abs=60)
    counts = {"done": 2, "failed": 1, "skipped": 0, "waiting": 0}
    assert after == {"late": 1, "backlog": 1, "stranded": 1, "open_exceptions": 1, **counts}
    assert 'sweeps_sweep_alarming{sweep="lab"} 1.0' in text
    assert not any(word in text for word in ("acme", "spoiled"))


def test_a_scrape_reads_the_runners_counts_and_counts_for_itself_once_they_are_old(
    lab, scrape, travel
):
    closing(lab), tickets(3), manage("sweep", "deliveries"), tickets(2, "more")
    with CaptureQueriesContext(connection) as queries:
        assert of_pass(scrape())["backlog"] == 3
    assert not any("lab_ticket" in each["sql"] for each in queries)
    travel(minutes=2)
    assert of_pass(scrape())["oldest_age_seconds"] == pytest.approx(420, abs=30)
    travel(minutes=2)
    assert of_pass(scrape())["backlog"] == 5


def test_a_scrape_that_runs_out_of_time_leaves_out_only_backlogs(lab, scrape, monkeypatch):
    closing(lab), tickets(1)
    monkeypatch.setattr(backlogs, "SCRAPE_SECONDS", 0)
    text = scrape()
    assert "backlog" not in of_pass(text)
    assert 'sweeps_sweep_alarming{sweep="lab"} 1.0' in text


@pytest.mark.postgresql
def test_one_slow_rule_does_not_hold_a_scrape_up(lab, scrape):
    is_slow = RawSQL("(SELECT pg_sleep(5)::text = '')", [], output_field=BooleanField())
    closing(lab, Due(Ticket, when={"Slow": Q(is_slow)})), tickets(1)
    text = scrape()
    assert ("backlog" in of_pass(text), of_pass(text, "expire_grants")["backlog"]) == (False, 0)


def test_alerts_are_down_when_every_url_of_the_installation_fails(scrape, configure, receiver):
    configure(ALERT_URLS=f"json://{receiver.address}/a json://{receiver.address}/b")
    receiver.broken = {"/a", "/b"}
    trouble(), deliver()
    assert 'sweeps_service_up{service="alerts"} 0.0' in scrape()
    receiver.broken = {"/a"}
    deliver()
    assert 'sweeps_service_up{service="alerts"} 1.0' in scrape()


def test_monitors_may_name_the_machine_by_any_address_and_pages_may_not(configure):
    configure(METRICS_TOKEN=TOKEN)
    client = ApplicationClient(
        headers={"Host": "10.0.0.7:8000", "Authorization": f"Bearer {TOKEN}"}
    )
    paths = ("/healthz", "/healthz/sweeps", "/metrics", "/accounts/login/")
    assert [client.get(path).status_code for path in paths] == [200, 503, 200, 400]


def test_counters_outlive_the_runs_and_a_pause_is_no_success(lab, scrape):
    closing(lab)
    tickets(2), run(lab), Run.objects.all().delete(), tickets(1, "more"), run(lab)
    before = of_pass(scrape())
    tune("lab.close_tickets", mode="paused"), run(lab)
    after = of_pass(scrape())
    assert (after["done"], after["paused"]) == (3, 1)
    assert after["last_success_timestamp_seconds"] == before["last_success_timestamp_seconds"]


def test_a_broken_rule_hides_no_other_metric(lab, scrape):
    lab.bulk(Due(Ticket, when={"Broken": lambda context: Q(nonsense=1)}))(
        lambda rows, context: None
    )
    closing(lab), tickets(1), run(lab)
    text = scrape()
    assert (of_pass(text)["done"], of_pass(text, "<lambda>")["failing"]) == (1, 1)


@pytest.mark.sqlite
@pytest.mark.skipif(not promtool(), reason="Needs promtool.")
def test_promtool_accepts_the_metrics_and_the_alert_rules_fire_as_they_should(scrape):
    text = scrape()
    for arguments in (
        ["check", "metrics"],
        ["test", "rules", "tests/sweeps/monitoring/alerts_test.yml"],
    ):
        done = subprocess.run([promtool(), *arguments], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    served = set(re.findall(r"# TYPE (\w+)", text))
    assert set(re.findall(r"sweeps_\w+", Path("deploy/alerts.yml").read_text())) <= served
    assert set(re.findall(r"`(sweeps_\w+)`", Path("docs/monitoring.md").read_text())) == served
