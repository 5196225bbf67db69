import re
import subprocess
from pathlib import Path

import pytest
from django.db.models import Q
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from sweeps import Due
from sweeps.models import Run, Workspace
from tests.lab.models import Ticket
from tests.support.product import ApplicationClient, run, tune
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
