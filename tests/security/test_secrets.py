"""An error that repeats every secret there is gives none away, and only operators see its trace."""

import json
import logging
from urllib.parse import quote

import pytest
from django.apps import apps

from sweeps.models import Attempt
from sweeps.text.secrets import in_url
from tests.support.api import endpoint
from tests.support.logs import logged
from tests.support.product import export, load
from tests.support.records.commerce import paid_order, stock

PLAIN = ["SECRET_KEY", "METRICS_TOKEN", "STRIPE_API_KEY", "STRIPE_WEBHOOK_SECRET", "SUPPLIER_TOKEN"]


@pytest.mark.postgresql
def test_a_traceback_holds_no_secret_and_is_for_operators(installation, receiver, api, sign_in):
    here = receiver.address
    addresses = {
        "DATABASE_URL": installation.env["DATABASE_URL"].replace("@", ":{}@"),
        "DATABASE_OWNER_URL": installation.env["DATABASE_URL"].replace("@", ":{}@"),
        "EMAIL_URL": f"smtp://user:{{}}@{here}",
        "SUPPLIER_URL": f"http://{here}/?key={{}}",
        "ALERT_URLS": f"json://user:{{}}@{here}/alerts",
        "HEARTBEAT_URL": f"http://{here}/ping/{{}}",
    }
    secrets = {name: f"hunter2-{number}-0123456789" for number, name in enumerate(addresses)}
    secrets |= {name: f"hunter2-{name}-'\\/" for name in PLAIN}
    secrets["DATABASE_URL"] += "/@"
    env = secrets | {n: url.format(quote(secrets[n], safe="")) for n, url in addresses.items()}
    issued = [api.secret, endpoint(f"http://{here}/hook").secret]
    load(stock(), paid_order())
    ended = installation.manage(
        *("sweep", "fulfillment", "deliveries"),
        **env,
        STRIPE_API_URL=f"http://{here}",
        FULFILLMENT_CLASS="tests.lab.leaky.Fulfillment",
        WEBHOOK_ALLOWED_NETWORKS="127.0.0.1",
        LAB_SECRETS=" ".join([*secrets.values(), *issued]),
    )
    attempt = Attempt.objects.exclude(traceback="").get()
    assert attempt.traceback.count("[secret]") == 2 * len([*secrets, *issued])

    sent = "".join(body.decode() for body, _ in receiver.requests)
    assert ("Tried" in ended.error, "Tried" in sent) == (True, True)
    tables = (each for each in apps.get_models() if each._meta.model_name != "endpoint")
    stored = str([list(each._base_manager.values()) for each in tables])
    for secret in ("hunter2", *(each[-20:] for each in issued)):
        assert secret not in ended.out + ended.error + sent + stored

    page = attempt.exception.get_absolute_url()
    assert "leaky.py" in sign_in("operator").get(page).text
    viewed = map(sign_in("viewer").get, [page, attempt.exception.cause.get_absolute_url(), "/"])
    others = [api.read("/exceptions"), api.read("/events"), export("--type", "exception")]
    assert "leaky.py" not in "".join([*(each.text for each in viewed), json.dumps(others), sent])


@pytest.mark.sqlite
@pytest.mark.parametrize("log_format", ["plain", "json"])
def test_a_logged_crash_gives_away_no_secret_and_no_link(log_format, monkeypatch, api, settings):
    error = ValueError(f"{api.secret} {settings.SECRET_KEY}")
    with logged(log_format, monkeypatch) as written:
        logging.getLogger("django.request").error("/accounts/join/hunter2/", exc_info=error)
    assert "ValueError: [secret] [secret]" in written.getvalue()
    assert "hunter2" not in written.getvalue()


@pytest.mark.sqlite
def test_the_words_of_an_address_stay_readable():
    url = "https://accounting-1.example.com/accounting-service/T0k3nT0k3nT0k3nT0k3n?v=2"
    assert in_url(url) == ["T0k3nT0k3nT0k3nT0k3n"]
