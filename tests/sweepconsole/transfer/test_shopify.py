"""Shopify's exports import as they are, and no sweep then moves their money or goods by itself."""

import csv
import io
import re
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest
from django.utils import timezone

from commerce.models import Order, Stock
from sweeps.models import Workspace
from tests.support import tables
from tests.support.api import Api
from tests.support.product import act, export, import_bytes, load, manage, run_all
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

NEWER = ("Outstanding Balance", "Refunded Amount")
FINANCIAL = {  # The outstanding and refunded amounts, and the payment that they mean.
    "paid": ("0.00", "0.00", [(4000, 0)]),
    "partially_paid": ("30.00", "0.00", [(1000, 0)]),
    "partially_refunded": ("0.00", "5.00", [(4000, 500)]),
    "refunded": ("0.00", "40.00", [(4000, 4000)]),
    **dict.fromkeys(("pending", "authorized", "expired", "voided"), ("40.00", "0.00", [])),
}
FULFILLMENT = {
    "unfulfilled": "pending",
    "fulfilled": "fulfilled",
    "restocked": "void",
    **dict.fromkeys(("partial", "on_hold"), "needs_attention"),
}
LONG_AGO = "2024-05-04 17:00:00 -0700"


def line(name="#1", sku="MUG", quantity=2, state="pending", title="Mug"):
    return {
        "Name": name,
        "Lineitem quantity": quantity,
        "Lineitem name": title,
        "Lineitem sku": sku,
        "Lineitem fulfillment status": state,
    }


def first(name="#1", money="paid", goods="unfulfilled", at=LONG_AGO, cancelled=False, **its_line):
    outstanding, refunded, paid = FINANCIAL.get(money, FINANCIAL["paid"])
    return line(name, **its_line) | {
        "Email": "ada@example.com",
        "Financial Status": money,
        "Paid at": at if paid else "",
        "Fulfillment Status": goods,
        "Fulfilled at": at if goods == "fulfilled" else "",
        "Currency": "USD",
        "Total": "40.00",
        "Created at": at,
        "Cancelled at": at if cancelled else "",
        "Refunded Amount": refunded,
        "Outstanding Balance": outstanding,
        "Location": "Till 2",
    }


def as_csv(*rows, without=()):
    text = io.StringIO()
    headers = [each for each in first() if each not in without]
    writer = csv.DictWriter(text, headers, extrasaction="ignore")
    writer.writeheader(), writer.writerows(rows)
    return text.getvalue().encode()


def try_orders(*rows, without=(), flags=()):
    content = as_csv(*rows, without=without)
    return import_bytes(content, "--mapping=shopify-orders", "--workspace=acme", *flags)


def orders(*rows, **how):
    ended = try_orders(*rows, **how)
    assert ended.code == 0, ended.error
    return ended.out


def update(*rows):
    return orders(*rows, flags=["--update"])


def inventory(text, *flags):
    return import_bytes(text.encode(), "--mapping=shopify-inventory", "--workspace=acme", *flags)


def counts():
    return dict(Stock.objects.values_list("sku", "on_hand"))


def test_no_status_makes_a_live_sweep_charge_refund_void_or_ship(sandbox, travel):
    load(stock(on_hand=500))
    lately = (timezone.now() - timedelta(hours=1)).strftime("%Y-%m-%d %H:%M:%S %z")
    cases = {"-".join(map(str, c)): c for c in product(FINANCIAL, FULFILLMENT, (False, True))}
    orders(*(first(ref, m, g, lately, cancelled) for ref, (m, g, cancelled) in cases.items()))

    def state():
        return {
            each.ref: (each.status, list(each.payments.values_list("amount", "refunded")))
            for each in Order.objects.all()
        }

    def meant(money, goods, cancelled):
        is_over = goods != "fulfilled" and (cancelled or money in ("refunded", "voided"))
        return "void" if is_over else FULFILLMENT[goods], FINANCIAL[money][2]

    expected = {ref: meant(*case) for ref, case in cases.items()}
    assert (state(), held := counters()) == (expected, (500, 36))
    run_all()
    assert [each.record_ref for each in open_exceptions(kind="approval_needed")] == [
        "paid-unfulfilled-False"
    ]
    travel(days=8)
    run_all()
    assert (state(), counters()) == (expected, held)
    assert {each["path"] for each in sandbox.requests if each["key"]} == set()
    seen = {each.record_ref for each in open_exceptions()}
    kept = {
        ref
        for ref, (is_, paid) in expected.items()
        if is_ == "void" and sum(a - b for a, b in paid)
    }
    assert seen == kept | {ref for ref, (is_, _) in expected.items() if is_ in Order.UNFINISHED}
    assert_stock_is_conserved()


def test_an_approved_order_is_sent_once_with_all_its_lines(sandbox, sign_in):
    load(stock())
    orders(first(), line(sku="", title="Gift wrap"))
    run_all()
    client, order = sign_in(), Order.objects.get()
    assert "2 × Gift wrap" in client.get(order.get_absolute_url()).text  # noqa: RUF001
    act(client, order, "Approve")
    run_all(2)
    assert (sandbox.delivered, status("#1"), counters(), kinds()) == (
        ["#1"],
        "fulfilled",
        (8, 0),
        [],
    )


def test_a_line_with_no_sku_no_record_or_too_little_stock_is_kept_and_holds_none():
    load(stock(), stock("Mug"), stock("CUP", 1))
    rows = first(sku=""), line(sku="GONE"), line(sku="CUP"), line(), line(), line(quantity=0)
    out = orders(*rows, line(sku="", title="x" * 255))
    [record] = export("--type", "order")
    assert [(each["sku"], each["quantity"], "unstocked" in each) for each in record["lines"]] == [
        *[("MUG", 2, False)] * 2,
        *((sku, 2, True) for sku in ("Mug", "GONE", "CUP", "x" * 200)),
    ]
    assert [counters(sku) for sku in ("MUG", "Mug", "CUP")] == [(10, 4), (10, 0), (1, 0)]
    assert "'GONE': no stock record (#1)" in out
    assert "'CUP': too little is available (#1)" in out
    assert update(*rows, line(sku="", title="x" * 255)) == "order: 1 unchanged\n"
    before = export()
    tables.empty()
    load(*before)
    assert export() == before


def test_stock_that_comes_later_is_held_and_the_api_replaces_every_line():
    orders(first(), line(sku=""))
    load(stock())
    update(first(), line(sku=""))
    assert counters() == (10, 2)
    assert len(Api().post("/orders/%231/amend", lines=[item()])["lines"]) == 1


def test_later_exports_follow_an_order_and_an_older_one_undoes_nothing():
    load(stock())
    shipped = {"goods": "fulfilled", "state": "fulfilled"}
    steps = [
        (first(money="authorized"), "pending", []),
        (first(money="partially_paid"), "pending", [(1000, 0)]),
        (first(), "pending", [(1000, 0), (3000, 0)]),
        (first(money="partially_refunded", **shipped), "fulfilled", [(1000, 500), (3000, 0)]),
        (first(money="refunded", **shipped), "fulfilled", [(1000, 1000), (3000, 3000)]),
    ]
    for row, state, paid in steps:
        assert "Ignored" not in update(row)
        assert (status("#1"), [each[1:] for each in payments()]) == (state, paid)
    before = export()
    for row, _, _ in steps:
        update(row)
    assert (export(), counters(), kinds()) == (before, (8, 0), [])


def test_a_cancellation_frees_the_stock_and_owes_nothing_once_refunded():
    load(stock())
    orders(first())
    update(first(money="refunded", cancelled=True))
    assert (status("#1"), counters(), kinds()) == ("void", (10, 0), [])


def test_a_shipped_line_holds_nothing_and_an_overpayment_is_owed():
    load(stock())
    orders(first(goods="partial", state="fulfilled"), line(quantity=3))
    orders(first("#2", goods="fulfilled") | {"Outstanding Balance": "-5.00"})
    assert (counters(), payments()[1]) == ((10, 3), ("succeeded", 4500, 0))
    assert kinds() == ["needs_attention", "refund_due"]


def test_a_line_that_ships_later_stops_holding_its_stock_and_may_come_back():
    load(stock(on_hand=2), stock("CUP"))
    orders(first(), line(sku="CUP"))
    for state in ("fulfilled", "fulfilled", "restocked"):
        update(first(goods="partial", state=state), line(sku="CUP"))
        assert (counters(), counters("CUP")) == ((0, 0), (10, 2))
    update(first(goods="fulfilled", state="fulfilled"), line(sku="CUP", state="fulfilled"))
    assert (status("#1"), counters(), counters("CUP")) == ("fulfilled", (0, 0), (8, 0))
    assert_stock_is_conserved()


def test_an_oversold_sku_does_not_stop_the_other_counts():
    load(stock(), stock("CUP"), cart(expires=60))
    orders(first())
    assert "cannot have 0 on hand" in inventory("SKU,On hand\nMUG,0", "--update").error
    ended = inventory("SKU,On hand\nMUG,1\nCUP,7", "--update")
    assert "input:2: 'MUG' is oversold: the count is 1, but 3 are reserved" in ended.out
    assert (counters(), counters("CUP")) == ((3, 3), (7, 0))


def test_a_confirmed_lease_does_not_approve_an_order(sandbox):
    load(stock(supplier="north"))
    orders(first())
    Api().post("/orders/%231/leases", sku="MUG", status="confirmed")
    run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["approval_needed"])


def test_an_older_layout_never_invents_an_amount():
    out = orders(*(first(each, each, goods="") for each in list(FINANCIAL)[:4]), without=NEWER)
    assert {
        each["ref"]: (each["status"], [(p["amount"], p["refunded"]) for p in each["payments"]])
        for each in export("--type", "order")
    } == {
        "paid": ("pending", [("40.00", "0.00")]),
        "partially_paid": ("pending", []),
        "partially_refunded": ("needs_attention", [("40.00", "0.00")]),
        "refunded": ("void", [("40.00", "40.00")]),
    }
    assert out.count("the file does not say") == 2


@pytest.mark.parametrize(
    ("rows", "without", "cause"),
    [
        ([first(), first("#2"), first()], (), "input:4: it repeats the row at input:2"),
        ([first(money="payed")], (), "Financial Status: Unknown value 'payed'"),
        ([first()], ["Cancelled at"], "there is no column 'Cancelled at'"),
    ],
)
def test_an_export_that_cannot_be_trusted_is_refused(rows, without, cause):
    assert cause in try_orders(*rows, without=without).error


VARIANT = "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO"
LAYOUTS = {
    "current": (
        "Location,Bin name,Committed (not editable),Available (not editable),On hand (current),"
        "On hand (new)",
        ["North,,1,14,15,", "South,,0,33,33,"],
    ),
    "older": ("Location,Incoming,Available,On hand", ["North,9,14,15", "South,0,33,33"]),
    "a column for each location": ("North,South,Van", ["15,33,not stocked"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_inventory_adds_up_its_locations(layout):
    header, rows = LAYOUTS[layout]
    text = "\n".join([f"{VARIANT},{header}", *(f"mug,Mug,Size,L,'0042,,,{row}" for row in rows)])
    assert (inventory(text).error, counts()) == ("", {"0042": 48})


def test_inventory_lists_all_that_it_does_not_take_as_written():
    rows = ["A,N,2", "A,N,3", "B,N,Not stocked", "B,S,4", "C,N,-2", "C,S,1", ",N,7", "D,N,"]
    out = inventory("\n".join(["SKU,Location,On hand", *rows, *["E,N,not stocked"] * 60])).out
    assert counts() == {"A": 5, "B": 4, "C": 1, "E": 0}
    for remark in (
        "input:3: 'A' is also at input:2, and the counts are added up",
        'input:4: "not stocked" is read as 0 (B)',
        "input:6: a negative count is read as 0 (C)",
        "input:8: the row has no SKU",
        "input:9: the row has no count",
    ):
        assert remark in out


def test_the_how_to_leads_to_a_preview(tmp_path, monkeypatch):
    page = Path("docs/shopify.md").read_text().replace("\\\n", "")
    importing, previewing = map(str.split, re.findall(r"^ +\./manage\.py (.*)", page, re.M))
    monkeypatch.chdir(tmp_path)
    Path("inventory_export.csv").write_text("SKU,Location,On hand (current)\nMUG,North,5\n")
    Path("orders_export.csv").write_bytes(as_csv(first()))
    assert "Preview going live" in manage(*importing).out
    assert (Workspace.objects.get().observing, counters()) == (True, (5, 2))
    assert re.search(r"watch_old_orders\D+1", manage(*previewing).out)
