"""The overview says where an open error reaches nobody."""

import re

import pytest
from django.contrib.auth.models import User

from attention.models import Policy
from sweeps.models import Endpoint, Schedule, Workspace
from tests.support.alerts import clear, deliver, trouble
from tests.support.api import endpoint
from tests.support.product import tune


@pytest.fixture
def admin(sign_in):
    trouble()
    return sign_in("admin")


def unheard(client):
    found = re.search("Open errors in (.*) reach nobody", client.get("/").text)
    return found and found[1]


def test_it_names_only_ones_own_live_workspaces_with_an_open_error(admin, sign_in):
    trouble("b", workspace="bolt"), trouble("c", workspace="calm", severity="warning")
    assert (unheard(admin), unheard(sign_in())) == ("acme", "acme, bolt")
    assert "/settings/workspaces/acme/alerts/" in admin.get("/").text
    assert "An administrator can set up alerts." in sign_in("viewer").get("/").text
    clear(), Workspace.objects.filter(slug="bolt").update(observing=True)
    assert unheard(sign_in()) is None


def test_the_installations_alerts_count_unless_paused_or_failing(admin, configure, receiver):
    configure(ALERT_URLS=f"json://{receiver.address}/a")
    assert unheard(admin) is None
    paused = Schedule.objects.create(sweep="deliveries", enabled=False)
    assert unheard(admin) == "acme"
    paused.delete(), receiver.broken.add("/a"), deliver()
    assert unheard(admin) == "acme"


def test_a_workspaces_destination_counts_if_it_hears_errors(admin):
    for severity, expected in (("warning", "acme"), ("error", None)):
        form = {"name": severity, "url": f"opsgenie://{severity}", "severity": severity}
        assert admin.post("/settings/workspaces/acme/alerts/", form).status_code == 302
        assert unheard(admin) == expected


def test_mail_counts_with_reminders_on_and_somebody_to_read_them(admin, smtp):
    User.objects.update(email="ops@example.com")
    assert unheard(admin) == "acme"
    Policy.objects.create(workspace=Workspace.objects.get(), enabled=True)
    assert unheard(admin) is None
    tune("deliveries.send_reminders", mode="paused")
    assert unheard(admin) == "acme"
    tune("deliveries.send_reminders", mode="live"), User.objects.update(email="")
    assert unheard(admin) == "acme"


def test_a_webhook_counts_if_it_is_sent_new_items(admin, receiver):
    endpoint(f"http://{receiver.address}/")
    for kinds, expected in (("", None), (" order.voided ", "acme"), (" item.raised ", None)):
        Endpoint.objects.update(kinds=kinds)
        assert unheard(admin) == expected
    Endpoint.objects.update(enabled=False)
    assert unheard(admin) == "acme"
