"""Every way in has the same limits, and what is stored past them still exports and imports."""

import json
import tracemalloc

import pytest

from commerce.models import Adjustment, Order, Payment
from sweepconsole.transfer import exporter
from sweeps.formats import fields
from tests.support import tables
from tests.support.api import Api, refused
from tests.support.product import (
    as_application,
    export,
    import_bytes,
    load,
    manage,
    run_all,
    try_import,
)
from tests.support.records.commerce import billed_order, item, order, payment, stock


@pytest.fixture
def two_at_most(monkeypatch):
    monkeypatch.setattr(fields, "MOST_CHILDREN", 2)


def small(*refs):
    return [payment(amount="1.00", ref=ref) for ref in refs]


def test_neither_the_api_nor_an_import_adds_a_payment_past_the_limit(two_at_most):
    load(stock(), order(due=60, payments=small("a", "b")))
    shop, body = Api(), {"ref": "c", "status": "succeeded", "amount": "1.00"}
    cause = "Order 'o1' cannot have more than 2 payments"
    assert cause in refused(shop.send("/orders/o1/payments", body))["detail"]
    assert cause in try_import([order(payments=small("c"))]).error
    shop.pay(ref="a", amount="1.00", refunded="0.50")
    assert list(Payment.objects.order_by("ref").values_list("refunded", flat=True)) == [50, 0]


def test_refunds_and_amended_lines_have_the_limit_too(two_at_most):
    load(stock(), order(due=60, payments=[payment()]))
    shop, refund = Api(), {"payment": "p1", "amount": "1.00"}
    for ref in "ab":
        shop.post("/orders/o1/refunds", ref=ref, status="succeeded", **refund)
    for status in ("succeeded", "failed"):
        reply = shop.send("/orders/o1/refunds", {"ref": "c", "status": status, **refund})
        assert "more than 2 refunds" in refused(reply)["detail"]
    reply = shop.send("/orders/o1/amend", {"lines": [item()] * 3})
    assert ("more than 2 lines" in refused(reply)["detail"], Adjustment.objects.count()) == (
        True,
        2,
    )


def test_a_payment_that_the_provider_reports_is_recorded_past_it(two_at_most, sandbox, travel):
    load(billed_order(lines=[], payments=[payment("failed", ref=ref) for ref in "ab"]))
    run_all()
    sandbox.pay(ref="bank-transfer")
    travel(hours=6)
    run_all()
    assert (Payment.objects.count(), Order.objects.get().status) == (3, "fulfilled")


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_what_is_stored_past_the_limits_moves_whole(form, monkeypatch):
    load(order(lines=[], payments=small("a", "b", "c")))
    Order.objects.update(metadata={"notes": "é" * 700_000})  # Escaped, it is too long for a line.
    monkeypatch.setattr(fields, "MOST_CHILDREN", 2)
    before = export("--type=order")
    content = manage("export_records", "--type=order", f"--format={form}").out.encode()
    tables.empty()
    assert import_bytes(content, *["--type=order"] * (form == "csv")).error == ""
    assert export("--type=order") == before


def test_the_first_releases_export_needs_no_mark():
    lines = [item(hold="active", codes=[], obligation="blocked")]
    load(stock(), order(lines=lines, metadata={"notes": "x" * 200_000}))
    assert len(Order.objects.get().metadata["notes"]) == 200_000


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.sqlite
def test_large_records_are_batched_by_size(tmp_path):
    light = [order(f"o{n}", lines=[]) for n in range(60)]
    heavy = {"oversize": True, "metadata": {"a": "x" * 1_000_000}}
    (tmp_path / "f").write_text("\n".join(json.dumps(each | heavy) for each in light))

    def exporting():
        with as_application():
            assert sum(1 for _ in exporter.export(["order"], None)) == 60

    importing = (lambda: manage("import_records", tmp_path / "f"), lambda: load(*light))
    assert max(map(peak_megabytes, (*importing, exporting))) < 50
