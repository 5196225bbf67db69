"""Every page, route and metric gives one state for a sweep."""

import re

import pytest
from django.utils import timezone

from commerce.models import Stock
from sweeps.models import BulkAction, Run, Runner, RunRequest, Schedule
from sweeps.monitoring.metrics import Metrics
from tests.support.product import load, run, run_all, run_the_rest, serve, told
from tests.support.records.commerce import order, paid_order, payment, status, stock


def badge(text, after):
    return re.search(rf'{after}.*?class="badge \w+">([^<]+)<', text, re.S)[1].lower()


def states(client, sweep):
    return {
        badge(client.get("/").text, f'id="sweep-{sweep}"'),
        badge(client.get("/sweeps/").text, f'id="sweep-{sweep}"'),
        badge(client.get(f"/sweeps/{sweep}/").text, f'id="sweep-{sweep}"'),
        client.get("/healthz/sweeps").json()["sweeps"][sweep],
    }


@pytest.fixture
def outages(sandbox):
    unknown = (order(f"u{n}", 600, payments=[payment("uncertain", ref=f"u{n}")]) for n in range(4))
    load(stock(), *unknown, *(paid_order(f"p{n}") for n in range(4)))
    sandbox.tell(fault="down"), run_all(), run_the_rest()


@pytest.mark.parametrize("role", ["staff", "operator"])
def test_an_outage_is_one_state_everywhere(outages, sign_in, role):
    client = sign_in() if role == "staff" else sign_in(role)
    assert states(client, "checkout") == states(client, "fulfillment") == {"outage"}
    assert states(client, "reservations") == {"healthy"}


def test_the_metrics_have_that_state_too(outages):
    [family] = (each for each in Metrics(timezone.now()).collect() if "pass_state" in each.name)
    found = {each.labels["pass"]: each.labels["state"] for each in family.samples}
    assert found["recover_uncertain_payments"] == "outage"


def test_the_verdict_names_every_outage(outages, sign_in):
    shown = sign_in("operator").get("/").text
    for service in ("Accounting", "Fulfillment"):
        assert f"{service} is unavailable, and 4 records" in shown


@pytest.mark.parametrize("role", ["staff", "operator"])
def test_failed_records_are_one_state_everywhere(parked, sign_in, role):
    client = sign_in() if role == "staff" else sign_in(role)
    Stock.objects.update(reserved=0), load(order("bad", lines=[{"sku": "MUG", "quantity": 1}]))
    Stock.objects.update(reserved=0), run()
    assert states(client, "checkout") == {"last run failed"}


def test_a_stranded_record_says_which_outage_it_waits_for(outages, sign_in, travel):
    travel(minutes=20)
    shown = sign_in("operator").get("/stranded/").text
    assert "It waits for Accounting, which is unavailable." in shown
    assert "No run has reached it" not in shown


def test_admin_warns_of_a_dead_runner(sign_in):
    client = sign_in()
    assert "No runner is up" in client.get("/admin/sweeps/schedule/").text
    run_all(), run_the_rest(), Runner.objects.create(name="here", seen_at=timezone.now())
    assert 'class="notice' not in client.get("/admin/sweeps/schedule/").text


def test_a_bulk_retry_is_finished_as_soon_as_its_own_runs_are(sandbox, sign_in):
    load(stock(), paid_order("a"), paid_order("b"))
    sandbox.tell(fault="refuse", times=2), run("fulfillment")
    client, unrelated = sign_in("operator"), {"trigger": Run.Trigger.CONSOLE, "actor": "somebody"}
    RunRequest.objects.create(sweep="queries", requested_at=timezone.now(), **unrelated)
    client.post("/bulk/new/", {"verb": "trial"}), serve("housekeeping")
    page = BulkAction.objects.get().get_absolute_url()
    assert badge(client.get(page).text, "<h1>") == "running"
    serve("fulfillment")
    assert (status("a"), badge(client.get(page).text, "<h1>")) == ("fulfilled", "finished")


def test_a_shorter_interval_raises_no_alarm_until_it_has_had_its_time(sign_in, travel):
    client = sign_in()
    run("housekeeping"), travel(minutes=50)
    client.get("/admin/sweeps/schedule/")
    client.post("/admin/sweeps/schedule/housekeeping/change/", {"enabled": "on", "minutes": 1})
    assert states(client, "housekeeping") == {"starting"}
    travel(minutes=4)
    assert states(client, "housekeeping") == {"late"}


def test_a_pause_does_not_replace_somebody_elses(sign_in):
    client = sign_in()
    told(client, "/sweeps/checkout/pause/", {"note": "Until further notice"})
    assert "already" in told(client, "/sweeps/checkout/pause/", {"note": "Briefly", "hours": 1})
    assert Schedule.objects.get(pk="checkout").paused_until is None
