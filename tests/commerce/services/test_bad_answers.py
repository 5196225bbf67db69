"""A bad answer changes no money or stock, and ends as an exception that names the cause."""

import logging
import socket
import threading
import time
from contextlib import suppress

import pytest
from django.apps import apps
from django.utils import timezone

from commerce.models import Order
from sweeps.models import Backoff
from tests.support.product import export, load, manage, run, run_all
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    order,
    paid_order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.services import TOKEN

pytestmark = pytest.mark.sqlite  # These are about the adapters, which touch no database.

BAD = {
    "not JSON: '<h1>Hello'": {"body": "<h1>Hello"},
    "not JSON: '1e999": {"body": "1e" + "9" * 30},
    "not JSON: '[[[": {"body": "[" * 100_000},
    "malformed. The answer:": {"body": "[]"},
    "malformed. id: Field required": {"body": "{}"},
    "(got 'settled')": {"change": {"status": "settled"}},
    "for 41.00 USD, but": {"change": {"amount": "41.00"}},
    "for 40.00 EUR, but": {"change": {"currency": "eur"}},
    "for payment 'p9', not": {"change": {"ref": "p9"}},
    "malformed. amount": {"change": {"amount": "NaN"}},
    "more is refunded than was paid": {"change": {"refunded": "50"}},
    "more than 1,000,000 bytes": {"body": " " * 3_000_000},
    "Redirects are not followed": {"status": 302},
}


def failure():
    [found] = open_exceptions(kind="record_failed")
    return found.message


@pytest.fixture
def unknown_payment(sandbox):
    load(stock(), order(payments=[payment("uncertain")]))
    sandbox.pay()


@pytest.mark.parametrize("cause", BAD)
def test_about_a_payment(sandbox, unknown_payment, travel, cause):
    before = export()
    sandbox.tell(fault="answer", **BAD[cause])
    run_all()
    assert (cause in failure(), export()) == (True, before)
    sandbox.recover()
    travel(minutes=2)
    run_all()
    assert (status(), kinds()) == ("fulfilled", [])


def test_about_a_charge(sandbox, travel):
    load(stock(), billed_order("o1", (-1, "40.00")))
    sandbox.tell(fault="answer", change={"amount": "4000"}, times=1)
    run_all()
    assert ("for 4000 USD" in failure(), payments()) == (True, [("uncertain", 4000, 0)])
    travel(minutes=2)
    run_all()
    assert (status(), sandbox.amounts("charges"), kinds()) == ("fulfilled", ["40.00"], [])


def test_about_a_refund(sandbox):
    load(stock(), order(status="fulfilled", payments=[payment()], adjustments=[adjustment()]))
    sandbox.pay()
    sandbox.tell(fault="answer", change={"amount": "40.00"})
    run_all()
    assert ("r1 is for 10.00 USD" in failure(), payments()[0][2]) == (True, 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"currency": "EUR"}, "is in EUR"), ({"balance": "41"}, "more than the total")],
)
def test_about_a_statement(sandbox, change, cause):
    load(stock(), billed_order())
    sandbox.pay()
    sandbox.tell(fault="answer", path="/accounting/statement", change=change)
    run_all()
    assert (cause in failure(), payments()) == (True, [])


def test_about_a_lease(sandbox):
    load(stock(supplier="north"), paid_order())
    sandbox.tell(fault="answer", change={"status": "maybe"})
    run_all()
    assert ("(got 'maybe')" in failure(), sandbox.delivered) == (True, [])


def test_a_hang_is_cut_off_and_after_an_hour_of_them_a_person_is_told(
    sandbox, unknown_payment, configure, travel
):
    configure(SERVICE_TIMEOUT=0.2)
    sandbox.tell(fault="slow")
    run()
    assert (kinds(), payments()) == ([], [("uncertain", 4000, 0)])
    travel(hours=1)
    run()
    assert "did not answer within 0.2 seconds" in failure()


def test_an_answer_that_trickles_for_ever_is_cut_off_too(configure):
    def trickle():
        client, _ = server.accept()
        with client, suppress(OSError):
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while True:
                client.sendall(b" ")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        configure(ACCOUNTING_URL=f"http://127.0.0.1:{server.getsockname()[1]}", SERVICE_TIMEOUT=0.5)
        load(stock(), order(payments=[payment("uncertain")]))
        run()
    assert "did not answer within 0.5 seconds" in Backoff.objects.get().why


@pytest.mark.parametrize(
    ("header", "minutes"),
    [("600", 10), ("9" * 30, 60), ("Fri, 31 Dec 2100 23:59:59 GMT", 60), ("soon", 0), ("-5", 0)],
)
def test_retry_after_is_heeded_for_up_to_an_hour(sandbox, unknown_payment, header, minutes):
    sandbox.tell(fault="answer", status=429, retry_after=header)
    run()
    wait = Backoff.objects.get().next_try_at - timezone.now()
    assert round(wait.total_seconds() / 60) == minutes


def test_a_wrong_token_is_an_outage_and_no_records_fault(sandbox, configure):
    configure(ACCOUNTING_TOKEN="a-wrong-token")
    load(*(order(n, lines=[], payments=[payment("pending", ref=n)]) for n in "abcd"))
    run()
    [outage] = open_exceptions()
    assert (outage.kind, "answered 401" in outage.message) == ("service_unavailable", True)


@pytest.mark.parametrize(
    "echo",
    [{"status": 400}, {"status": 200}, {"status": 500}, {"change": {"status": TOKEN}}],
)
@pytest.mark.parametrize("padding", [0, 190])  # Enough to be cut off in mid-token.
def test_a_credential_that_a_service_repeats_goes_no_further(
    sandbox, unknown_payment, sign_in, caplog, echo, padding
):
    caplog.set_level(logging.DEBUG)
    load(paid_order("o2"))
    sandbox.tell(fault="answer", body="x" * padding + TOKEN, **echo)
    said = manage("sweep", "--json")
    client = sign_in()
    pages = [
        "/",
        *(each.get_absolute_url() for each in Order.objects.all()),
        "/sweeps/",
        *(e.get_absolute_url() for e in open_exceptions()),
    ]
    shown = [client.get(page).text for page in pages]
    tables = (model.objects.values() for model in apps.get_app_config("sweeps").get_models())
    stored = str([list(rows) for rows in tables])
    assert "Accounting answered" in stored or "malformed" in stored
    assert TOKEN[:8] not in "".join([said.out, said.error, caplog.text, stored, *shown])
