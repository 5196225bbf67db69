"""The Money page: each figure, its rows and its CSV."""

import csv
import html
import io
import re
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from django.db.models import Sum

from commerce.facts import figures, ledger
from commerce.facts.orders import KEPT, REFUND_DUE
from commerce.models import Order, Payment
from commerce.views import money as views
from sweeps.models import Workspace
from sweeps.text import money
from tests.support.books import compare, row
from tests.support.product import act, load, run_all
from tests.support.records.commerce import order, stock

MARCH = {"since": "2026-03-01", "until": "2026-03-31"}


def sale(ref, at="2026-03-10T12:00:00Z", amount="40.00", *, of_order=(), refunds=(), **more):
    payment = {"ref": f"{ref}-p", "status": "succeeded", "amount": amount, "at": at} | more
    made = [
        {"ref": f"{ref}-r{n}", "payment": f"{ref}-p", "status": "succeeded", "created_at": at}
        | each
        for n, each in enumerate(refunds)
    ]
    usual = {"status": "fulfilled", "total": amount, "created_at": at, "lines": []}
    return order(ref, **usual | dict(of_order), payments=[payment], adjustments=made)


def shown(client, **query):
    """Each figure on the page, with the address of its rows."""
    page = client.get("/money/", query).text
    tiles = re.findall(
        r'id="figure-([\w-]+)" class="card tile"(?: href="(.*?)")?><b class="sum">(.*?)<', page
    )
    return {name: (amount, html.unescape(link)) for name, link, amount in tiles}


def amounts(client, **query):
    return {
        name: amount for name, (amount, _) in shown(client, **query).items() if amount != "$0.00"
    }


def link(page, name):
    found = re.search(rf'id="{name}"[^>]* href="(.*?)"', page)
    return found and html.unescape(found[1])


@pytest.fixture
def march(sign_in):
    """A month in New York, whose clocks changed on the 8th."""
    client, void = sign_in("operator"), {"status": "void", "voided_at": "2026-03-11T12:00:00Z"}
    Workspace.objects.update(time_zone="America/New_York")
    load(
        sale(
            "february",
            "2026-03-01T04:59:59Z",
            refunds=[{"amount": "1.00", "ended_at": "2026-03-02"}],
        ),
        sale("first", "2026-03-01T05:00:00Z", "100.00"),
        sale(
            "last",
            "2026-04-01T03:59:59Z",
            "200.00",
            refunds=[{"amount": "7.00", "ended_at": "2026-04-02"}],
        ),
        sale("april", "2026-04-01T04:00:00Z"),
        sale(
            "=mixed",
            refunded="12.00",
            refunds=[{"amount": "2.00"}, {"amount": "3.00", "kind": "credit"}],
        ),
        sale("bounced", refunds=[{"amount": "9.00", "status": "failed"}]),
        sale("undecided", refunded="4.00", dispute="open", dispute_at="2026-03-20"),
        sale("lost", dispute="lost", charged_back="15.00", dispute_at="2026-03-21"),
        sale("won", dispute="won", dispute_at="2026-03-22"),
        sale("returned", amount="33.00", status="failed", returned_at="2026-03-23"),
        sale("declined", status="failed"),
        sale("held", status="authorized"),
        sale("unknown", amount="17.00", status="uncertain"),
        sale("contradicted", amount="19.00", doubt="It was reported twice."),
        sale("void", amount="21.00", of_order=void),
        sale("forgiven", amount="23.00", of_order=void),
        sale("yen", amount="5000", of_order={"currency": "JPY"}),
        sale("foreign", of_order={"workspace": "bolt"}),
        order("lapsed", **void, void_reason=Order.LAPSED, total="27.00", lines=[]),
    )
    with time_machine.travel(datetime(2026, 3, 25, 12, tzinfo=UTC)):
        act(client, Order.objects.get(ref="forgiven"), "Write off", amount="23.00")
    compare(row(amount="29.00"))
    return client


def test_each_figure_counts_what_it_says_on_the_workspaces_days_and_in_one_currency(march):
    balances = {"owed": "$30.00", "in-doubt": "$36.00", "unexplained": "$29.00"}
    assert amounts(march, **MARCH) == balances | {
        "taken": "$563.00",
        "refunded": "$17.00",
        "disputed": "$51.00",
        "kept": "$495.00",
        "returned": "$33.00",
        "written-off": "$23.00",
        "released": "$27.00",
    }
    april = {"taken": "$40.00", "refunded": "$7.00", "kept": "$33.00"}
    assert amounts(march, since="2026-04-01") == balances | april
    yen = {amount for amount, _ in shown(march, **MARCH, currency="JPY").values()}
    assert yen == {"¥5,000", "¥0"}
    page = march.get("/money/", MARCH).text
    assert all(f"2026-03-{each}" in page for each in ("01: Taken $100.00", "31: Taken $200.00"))


def test_the_year_comes_to_what_the_orders_keep_and_owe(march):
    orders = Order.objects.filter(workspace__slug="acme", currency="USD")
    sums = orders.aggregate(kept=Sum(KEPT), owed=Sum(REFUND_DUE))
    year = amounts(march, since="2026-01-01", until="2026-12-31")
    assert {name: year[name] for name in sums} == {
        name: money.display(int(each), "USD") for name, each in sums.items()
    }


def test_every_figure_is_the_sum_of_its_pages_of_rows_and_of_its_csv(march, monkeypatch):
    monkeypatch.setattr(views, "PAGE", 2)
    monkeypatch.setattr(figures, "PAGE", 1)
    Payment.objects.filter(ref="first-p").update(recovered=True)
    tiles = shown(march, **MARCH)
    for name in ledger.FIGURES:
        total, path = tiles[name]
        pages = [march.get(path).text]
        while later := link(pages[-1], "later"):
            pages.append(march.get(f"/money/{name}/{later}").text)
        listed = re.findall(r'<td class="number">\$([\d.]+)<', "".join(pages))
        file = b"".join(march.get(link(pages[0], "export"))).decode("utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(file)))
        assert [each["amount"] for each in rows] == listed != [], name
        assert money.display(sum(map(Decimal, listed)), "USD") == total, name
        assert f'id="total">{total}<' in pages[-1]
        assert not any(each["order"].startswith("=") for each in rows)


def test_what_the_sweeps_recovered_leaves_out_what_the_shop_reported(api, sandbox, sign_in, travel):
    load(stock())
    for ref, status in {"reported": "succeeded", "found": "uncertain"}.items():
        api.order(ref), sandbox.pay(order=ref, ref=ref), api.pay(ref, ref=ref, status=status)
    api.order("unpaid", total="11.00")
    travel(minutes=45), run_all()
    sandbox.books.payments[0]["refunded"] = "5.00"
    travel(hours=2), run_all()

    days = {
        "since": Order.objects.earliest("pk").created_at.date(),
        "until": datetime.now(UTC).date(),
    }
    assert amounts(sign_in("viewer"), **days) == {
        "taken": "$80.00",
        "refunded": "$5.00",
        "kept": "$75.00",
        "recovered": "$40.00",
        "released": "$11.00",
    }

    Payment.objects.update(recovered=False)
    import_module("commerce.migrations.0006_month_end").mark_recovered(apps, None)
    assert [each.ref for each in Payment.objects.filter(recovered=True)] == ["found"]


def test_someone_with_several_workspaces_chooses_one(march, sign_in):
    root = sign_in()
    assert (shown(root, **MARCH), "workspace=bolt" in root.get("/money/").text) == ({}, True)
    assert amounts(root, **MARCH, workspace="bolt") == {"taken": "$40.00", "kept": "$40.00"}
    assert march.get("/money/", {"workspace": "bolt"}).status_code == 404


@pytest.mark.parametrize(
    "query",
    [
        {"since": "soon"},
        {"since": "2026-03-02", "until": "2026-03-01"},
        {"since": "2020-01-01", "until": "2026-03-01"},
        {"since": "0001-01-01"},
        {"until": "9999-12-31"},
        {"currency": "dollars"},
    ],
)
def test_a_bad_filter_is_named_on_the_page_and_exports_nothing(query, sign_in):
    client, query = (
        sign_in("viewer"),
        {"currency": "USD", "after": "0001-01-01T00:00+14:00|0|1"} | query,
    )
    assert all(
        "is left out" in client.get(path, query).text for path in ("/money/", "/money/taken/")
    )
    assert client.get("/money/taken.csv", query).status_code == 400
