"""No credential is stored, exported, logged or shown, even by an error that repeats it."""

import json
import logging
import re
from urllib.parse import quote

import pytest
from django.contrib.sessions.models import Session

from sweeps.db.encryption import Secret
from sweeps.models import Attempt, Endpoint, Event, SweepException, Webhook
from sweeps.text.secrets import conceal, concealed, in_url
from tests.support.alerts import deliver, trouble
from tests.support.api import endpoint
from tests.support.logs import logged
from tests.support.product import export, load, run
from tests.support.records.commerce import paid_order, stock
from tests.support.tables import database_text
from tests.support.webhooks import expire

PLAIN = [
    "SECRET_KEY",
    "SECRET_KEY_FALLBACKS",
    "METRICS_TOKEN",
    "STRIPE_API_KEY",
    "STRIPE_WEBHOOK_SECRET",
    "SUPPLIER_TOKEN",
]

SETTINGS = "/settings/workspaces/acme/"


def enter_credentials(admin, receiver):
    """Enter one of each kind in Settings. Returns them by name, and the pages that they add."""
    path, query, password = "Path0123456789abcdef", "query-0123456789", "pass-0123456789"
    form = {"url": f"http://{receiver.address}/{path}?key={query}"}
    page = admin.post(f"{SETTINGS}endpoints/", form).url
    old = Endpoint.objects.get().secret.reveal()
    admin.post(f"{page}new-secret/", {"next": page}, follow=True)
    form = {"name": "On call", "url": f"http://user:{password}@{receiver.address}/"}
    assert admin.post(f"{SETTINGS}alerts/", form).status_code == 302
    url = f"http://{receiver.address}/Books0123456789abcdef?key=books-0123456789"
    form = {"url": url, "token": "bearer-0123456789"}
    warehouse = admin.post(f"{SETTINGS}connections/new/fulfillment/", form).url
    form = {"token": "sk_test_0123456789", "webhook_secret": "whsec_0123456789"}
    stripe = admin.post(f"{SETTINGS}connections/new/stripe/", form).url
    token = admin.post(f"{SETTINGS}tokens/", {"name": "shop", "access": "read", "form_key": "a"})
    link = admin.post(f"{SETTINGS}members/", {"name": "Bo", "role": "viewer", "form_key": "b"})
    credentials = {
        "endpoint's path": path,
        "endpoint's query": query,
        "connection's path": "Books0123456789abcdef",
        "connection's query": "books-0123456789",
        "connection's token": "bearer-0123456789",
        "Stripe's key": "sk_test_0123456789",
        "Stripe's webhook secret": "whsec_0123456789",
        "signing secret": Endpoint.objects.get().secret.reveal()[6:-1],
        "old signing secret": old[6:-1],
        "destination's password": password,
        "token": re.search(r"swc_([\w-]{30,})", token.text)[1],
        "invitation": re.search(r"/join/([\w-]+)/", link.text)[1],
    }
    tabs = (f"{SETTINGS}{tab}/" for tab in ("alerts", "tokens", "members", "connections"))
    return credentials, [page, warehouse, stripe, *tabs]


def test_a_search_of_the_database_an_export_the_logs_and_the_pages_finds_no_credential(
    sign_in, receiver, configure, travel, monkeypatch
):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1", STRIPE_API_URL=f"http://{receiver.address}")
    admin = sign_in("admin")
    with logged("plain", monkeypatch) as log:
        credentials, pages = enter_credentials(admin, receiver)
        # The receiver fails, and repeats what it could know.
        known = " ".join(list(credentials.values())[:7])
        receiver.answer, receiver.reply = lambda body: (500, {}), f"Refused {known}".encode()
        expire(), trouble(), deliver(), travel(minutes=6), deliver()
        load(*(paid_order(f"o{n}", lines=[]) for n in range(3))), run("fulfillment")
        logging.error("Refused %s %s", known, credentials["destination's password"])
    kinds = ["endpoint_failing", "alert_channel_failed", "service_unavailable"]
    failing = SweepException.objects.filter(kind__in=kinds)
    assert (failing.count(), "Refused" in log.getvalue()) == (3, True)
    assert "Refused [secret]" in failing.get(kind="service_unavailable").message

    pages += ["/", "/audit/", "/exceptions/", "/webhooks/", SETTINGS, f"{SETTINGS}endpoints/"]
    pages += [each.get_absolute_url() for each in (*failing, Webhook.objects.earliest("pk"))]
    responses = {page: admin.get(page, follow=True) for page in pages}
    assert {each.status_code for each in responses.values()} == {200}
    places = {
        "database": database_text(),
        "sessions": str([each.get_decoded() for each in Session.objects.all()]),
        "export": json.dumps([export(), export("--type", "event", "--type", "exception")]),
        "log": log.getvalue(),
        **{page: each.text for page, each in responses.items()},
    }
    found = {
        (name, place)
        for name, credential in credentials.items()
        for place, text in places.items()
        if credential in text
    }
    assert found == set()


def test_a_signing_secret_is_shown_once_after_each_audited_click(sign_in, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    admin, page = sign_in("admin"), f"{SETTINGS}endpoints/"
    for click in ("", "secret/", "new-secret/"):
        form = {"url": "http://127.0.0.1/", "next": page}
        shown = admin.post(page + click, form, follow=True)
        page, secret = shown.request["PATH_INFO"], Endpoint.objects.get().secret.reveal()
        assert (secret in shown.text, secret in admin.get(page).text) == (True, False)
    logged = Event.objects.filter(actor=admin.user.username).order_by("pk")
    assert [each.kind for each in logged] == [
        f"endpoint.{each}" for each in ("created", "secret_shown", "secret_replaced")
    ]


@pytest.mark.postgresql
def test_a_traceback_holds_no_secret_and_is_for_operators(
    installation, receiver, api, sign_in, settings
):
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
    settings.SECRET_KEY = env["SECRET_KEY"]
    issued = [api.secret, endpoint(f"http://{here}/hook").secret.reveal()]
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
    stored = database_text()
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


@pytest.mark.sqlite
def test_revealed_credentials_are_hidden_among_thousands_and_plain_words_are_not():
    keys = [f"rk_test_{number:020}" for number in range(3000)]
    conceal(*keys, "overlap-1234", "1234-and-more", "p4$$")
    text = "tok-5678-abcd at production, T0k3nT0k3nT0k3n99"
    assert concealed(text) == text
    for stored in ("tok-5678-abcd", "https://x.example/T0k3nT0k3nT0k3n99?env=production", "at"):
        Secret.of(stored).reveal()
    assert concealed(text) == "[secret] at production, [secret]"
    text = f"{keys[7]}{keys[-1]} rk_test_1 overlap-1234-and-more p4$$"
    assert concealed(text) == "[secret][secret] rk_test_1 [secret] [secret]"
