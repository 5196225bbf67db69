"""What happens in April to March's money shows in April, and March stays as it was."""

import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import time_machine
from django.db.models import Sum

from commerce.facts import ledger
from commerce.facts.dating import Period
from commerce.facts.orders import KEPT
from commerce.models import Correction, Order
from sweeps.models import Event
from tests.support.books import ago
from tests.support.product import act, load, run
from tests.support.records.commerce import order

MARCH, APRIL = "2026-03-10T12:00:00Z", "2026-04-10T12:00:00Z"


def on(month, day):
    return time_machine.travel(datetime(2026, month, day, 13, tzinfo=UTC))


def sale(*, refunds=(), of_order=(), **more):
    payment = {"ref": "p", "status": "succeeded", "amount": "40.00", "at": MARCH} | more
    usual = {"status": "fulfilled", "total": "40.00", "created_at": MARCH, "lines": []}
    return order("o", **usual | dict(of_order), payments=[payment], adjustments=list(refunds))


def month(number):
    return flows(date(2026, number, 1), date(2026, number, 28))


def flows(first, last):
    period, home = Period(first, last, UTC), Order.objects.get()
    totals = {each.name: each.totals(home.workspace_id, period)["USD"] for each in ledger.FLOWS}
    return {name: total.amount // 100 for name, total in totals.items() if total.amount}


def paying(**report):
    return lambda api: api.pay("o", **{"ref": "p", "at": APRIL} | report)


def refunding(**report):
    usual = {"ref": "r", "payment": "p", "amount": "10.00", "status": "succeeded", "at": APRIL}
    return lambda api: api.post("/orders/o/refunds", **usual | report)


REFUND = {"ref": "r", "payment": "p", "amount": "10", "status": "succeeded", "created_at": MARCH}
OPEN = {"dispute": "open", "dispute_at": MARCH}
TOTAL = {"refunded": "10.00"}
# By name: the payment in March, what happens in April, and April's figures.
LATER = {
    "a return": ({}, paying(status="failed"), {"taken": -40, "returned": 40}),
    "a return that is paid again": (
        {"status": "failed", "returned_at": MARCH},
        paying(),
        {"taken": 40, "returned": -40},
    ),
    "a bounced refund": ({"refunds": [REFUND]}, refunding(status="failed"), {"refunded": -10}),
    "a won dispute": (OPEN, paying(dispute="won"), {"disputed": -40}),
    "a lost dispute": (OPEN, paying(dispute="lost"), {}),
    "a dispute lost in part": (OPEN, paying(dispute="lost", charged_back="15"), {"disputed": -25}),
    "a dispute reported again": (OPEN, paying(dispute="open"), {}),
    "a total that rises": (TOTAL, paying(refunded="13.00"), {"refunded": 3}),
    "a total that falls": (TOTAL, paying(refunded="0"), {"refunded": -10}),
    "a total with no date of its own": ({}, paying(refunded="5.00", at=MARCH), {"refunded": 5}),
    "a refund on top of a total": (TOTAL, refunding(amount="12.00"), {"refunded": 12}),
    "a refund that was in the total": (TOTAL, refunding(amount="6.00", at=MARCH), {}),
}


@pytest.mark.parametrize(("before", "happen", "april"), LATER.values(), ids=list(LATER))
def test_a_later_change_counts_in_its_own_month(before, happen, april, api):
    load(sale(**before))
    march = month(3)
    with on(4, 12):
        happen(api), happen(api)
    assert (month(3), month(4)) == (march, april)
    signs = {"taken": 100, "refunded": -100, "disputed": -100}
    kept = sum(sign * each.get(name, 0) for name, sign in signs.items() for each in (march, april))
    assert kept == Order.objects.aggregate(kept=Sum(KEPT))["kept"]


def test_a_return_that_a_late_lookup_finds_is_dated_by_the_lookup(sandbox):
    paid_at, there = ago(40), sandbox.pay(order="o", ref="p", status="failed")
    load(sale(at=paid_at.isoformat(), provider_ref=there["id"]))
    run("reconciler")
    assert flows(paid_at.date(), paid_at.date()) == {"taken": 40}
    assert flows(ago(1).date(), ago(0).date()) == {"taken": -40, "returned": 40}


def test_each_write_off_keeps_its_date_when_it_is_paid_or_its_event_is_pruned(api, sign_in):
    load(sale(of_order={"status": "void", "voided_at": "2026-02-01"}))
    client = sign_in("operator")
    for number, amount in ((3, "25.00"), (4, "15.00")):
        with on(number, 20):
            act(client, Order.objects.get(), "Write off", amount=amount)
    with on(5, 20):
        refunding(at="2026-05-20")(api)
    Event.objects.all().delete()
    assert [month(n).get("written-off") for n in (2, 3, 4, 5)] == [None, 25, 15, -10]


def test_a_change_within_the_day_adds_no_rows(api):
    load(sale(**TOTAL))
    with on(3, 10):
        refunding(at="2026-03-10T12:30:00Z")(api)
    assert (month(3), Correction.objects.count()) == ({"taken": 40, "refunded": 10}, 0)


def test_a_closed_months_file_stays_the_same_and_a_reversal_is_a_number(api, sign_in):
    client = sign_in("viewer")

    def rows(since):
        file = b"".join(client.get("/money/taken.csv", {"currency": "USD", "since": since}))
        return list(csv.DictReader(io.StringIO(file.decode("utf-8-sig"))))

    load(sale())
    march = rows("2026-03-01")
    with on(4, 12):
        paying(status="failed")(api)
    assert rows("2026-03-01") == march != []
    assert [(each["day"], Decimal(each["amount"])) for each in rows("2026-04-01")] == [
        ("2026-04-10", -40)
    ]
    assert "-$40.00" in client.get("/money/", {"since": "2026-04-01"}).text
