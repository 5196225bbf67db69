"""Hostile text goes into every field, and every way out is read."""

import csv
import io
import json
import logging
import re
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
from django.contrib import admin
from django.contrib.staticfiles import finders
from django.core.management import call_command
from playwright.sync_api import sync_playwright

from commerce.models import Stock
from sweepconsole.sandbox.faults import Fault
from sweepconsole.transfer import ALL_TYPES
from sweeps import Due
from sweeps.views.kit.forms import FilterForm
from tests.support import browser, console
from tests.support.api import token
from tests.support.logs import logged
from tests.support.product import load, manage, try_import, tune
from tests.support.records import attention, hostile
from tests.support.records.commerce import cart, grant, minutes, order, payment, record, stock
from tests.support.records.hostile import CONTROL, UNSTORABLE, filled, long

WIDTH_OF = "html => (document.documentElement.innerHTML = html, document.body.scrollWidth)"
METRICS_TOKEN = "a-token-for-the-metrics"


def load_hostile_records():
    workspace = {"type": "workspace", "slug": "acme", "name": long(200)}
    records = [
        *(stock(), cart(), grant(), attention.duty(), attention.kind(), attention.policy()),
        order(payments=[payment("uncertain")]),
        record("generation", status="working", created_at=minutes(-60)),
    ]
    load(workspace, *map(filled, records), filled(attention.item()) | {"resolution": ""})


class Screen(io.StringIO):
    def isatty(self):
        return True


def assert_is_text(output):
    assert "forged" in output
    assert not CONTROL.search(output)
    assert not re.search(r"^forged", output, re.MULTILINE)


@pytest.mark.sqlite
def test_it_stays_text_in_logs_mail_alerts_metrics_and_on_a_terminal(
    sandbox, smtp, receiver, configure, monkeypatch, client, lab
):
    configure(ALERT_URLS=f"json://{receiver.address}/", METRICS_TOKEN=METRICS_TOKEN)
    load_hostile_records(), attention.member()
    Stock.objects.update(reserved=0)
    tune("checkout.abandon_expired_carts", attempts=1)
    said = UNSTORABLE + long(50_000)
    sandbox.faults.append(Fault(fault="answer", status=422, body={"error": said[:9000]}))
    lab.bulk(Due(Stock, when={"Broken": Mock(side_effect=ValueError(said))}))(
        lambda rows, context: None
    )
    with logged("plain", monkeypatch) as plain, logged("json", monkeypatch) as structured:
        terminal = [manage("sweep", "--dry-run"), manage("sweep")]
        logging.getLogger("any.library").error(said, exc_info=ValueError(said))
    terminal += [try_import([{"type": said}, grant(**{said: 1}), grant(status=said)])]
    terminal += [manage("export_records"), manage("export_records", "--workspace", said)]
    call_command("export_records", "--format=csv", "--type=grant", stdout=(screen := Screen()))
    assert_is_text("\n".join(ended.out + ended.error for ended in terminal))
    assert not CONTROL.search(screen.getvalue())
    assert "<forged" in screen.getvalue()

    assert_is_text(plain.getvalue())
    for entry in map(json.loads, structured.getvalue().splitlines()):
        assert not CONTROL.search("".join(map(str, entry.values())))
    assert max(map(len, plain.getvalue().splitlines())) < 21_000

    [message] = smtp.take()
    assert_is_text("\n".join([*message.keys(), *message.values(), message.text]))
    alerts = "\n".join(f"{each['title']}\n{each['message']}" for each in receiver.take())
    assert_is_text(alerts)
    assert "@everyone" not in alerts
    metrics = client.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    assert ("record_failed" in metrics.text, "forged" in metrics.text) == (True, False)


@pytest.fixture
def everywhere(sign_in):
    """A superuser, in an installation that has hostile text in every column."""
    load_hostile_records()
    console.fill(), token(), attention.member()
    client = sign_in()
    urls, form = console.clicks()
    client.post(urls["sweeps:note"], form)
    hostile.fill_tables()
    client.force_login(client.user)
    return client


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium.")
def test_it_stays_text_on_every_page_and_in_every_csv_and_widens_no_page(everywhere):
    pages = hostile.crawl(everywhere, "/", "/admin/", *console.pages().values())
    assert sum("<forged" in page.words for page in pages.values()) > 40
    assert [url for url, page in pages.items() if "forged" in page.names] == []
    ours = {url: page for url, page in pages.items() if not url.startswith("/admin/")}
    assert [url for url, page in ours.items() if CONTROL.search(page.words)] == []
    refreshed = everywhere.get("/exceptions/", headers={"HX-Request": "true"})
    assert_is_text(hostile.Page(refreshed).words.replace("\n", " "))

    files = [b"".join(everywhere.get(console.pages()["sweeps:export"])).decode()]
    files += [manage("export_records", "--format=csv", "--type", t).out for t in ALL_TYPES]
    for separator in ",;":
        rows = csv.reader(io.StringIO("".join(files), newline=""), delimiter=separator)
        assert [cell for row in rows for cell in row if cell.startswith(("=", "@"))] == []

    assert too_wide({url: page for url, page in pages.items() if "<forged" in page.words}) == []


@pytest.mark.postgresql
def test_what_postgresql_cannot_store_is_no_server_error_in_an_address_or_a_form(sign_in):
    console.fill()
    client, bad = sign_in(), "a%00%ED%A0%80%1B"
    client.raise_request_exception = False
    names = {name for form in subclasses(FilterForm) for name in form.base_fields} | {"key"}
    query = "&".join(f"{name}={bad}" for name in names - {"workspace"})
    urls = [f"{urlsplit(url).path}?{query}" for url in console.pages().values()]
    urls += [f"/exceptions/?workspace={bad}", f"/sweeps/{bad}/", f"/causes/{bad}/"]
    for model in admin.site._registry:
        listed = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        urls += [f"{listed}{bad}/change/", f"{listed}{bad}/history/"]
    answers = {url: client.get(url) for url in urls}
    clicks, form = console.clicks()
    for url in clicks.values():
        answers[url] = client.post(url, form | dict.fromkeys(["note", "owner", "record"], "a\0"))
    assert [url for url, answer in answers.items() if answer.status_code >= 500] == []


def subclasses(class_):
    return [class_, *(each for child in class_.__subclasses__() for each in subclasses(child))]


def too_wide(pages):
    """The console's pages that are wider than a phone, and admin's that are wider than a laptop."""
    found = []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=browser.chromium(), args=browser.QUIET
        )
        tab = chromium.new_page(java_script_enabled=False)
        tab.set_content("<!doctype html>")
        for width, is_admin in ((390, False), (1280, True)):
            tab.set_viewport_size({"width": width, "height": 800})
            theirs = (url for url in pages if url.startswith("/admin/") == is_admin)
            found += [url for url in theirs if tab.evaluate(WIDTH_OF, styled(pages[url])) > width]
    return found


def styled(page):
    """With its stylesheets inside it, and nothing left to fetch."""
    sheets = re.findall(r'stylesheet"[^>]* href="/static/([^"]+)', page.html)
    styles = "".join(Path(finders.find(each)).read_text() for each in sheets)
    return re.sub(r"<(link|img)[^>]*>|@import.*", "", f"{page.html}<style>{styles}</style>")
