"""Every way in has the same limits, and what is stored past them still exports and imports."""

import gc
import io
import json
import tracemalloc

import pytest

from commerce.models import Adjustment, Order, Payment
from sweepconsole.transfer import exporter
from sweepconsole.transfer.files import Import, Source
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


def as_released(note, ref="a"):
    """An order with no lines, as version 0.1.0 exported it."""
    return (
        f'{{"type":"order","workspace":"acme","ref":"{ref}","status":"pending","terms":"pay_now",'
        '"currency":"USD","total":"1.00","created_at":"2026-01-01T00:00:00Z",'
        f'"metadata":{{"n":{json.dumps(note)}}},"lines":[],"payments":[]}}\n'
    ).encode()


@pytest.mark.parametrize("note", ["x" * 200_000, "é" * 2_000_000], ids=["long", "escaped"])
def test_the_first_releases_export_imports_as_it_is(note):
    assert import_bytes(as_released(note)).error == ""
    assert Order.objects.get().metadata == {"n": note}


def test_so_does_its_csv():
    header = "ref,status,terms,currency,total,created_at,sku,quantity,obligation,metadata,payments"
    row = f'a,pending,pay_now,USD,1.00,2026-01-01T00:00:00Z,,,,"{{""n"": ""{"x" * 200_000}""}}",'
    content, flags = f"{header}\n{row}".encode(), ("--type=order", "--workspace=acme")
    assert "metadata: is over" in import_bytes(content.replace(b"obligation", b"x"), *flags).error
    assert import_bytes(content, *flags).error == ""


def test_an_export_has_a_limit_too_and_an_upload_has_the_usual_ones():
    assert "input:1: the line is over" in import_bytes(as_released("x" * 10_000_000)).error
    for size, cause in ((200_000, "metadata: is over"), (4_000_000, "the line is over")):
        with as_application():
            source = Source(io.BytesIO(as_released("x" * size)), "f")
            [error] = Import(workspace="acme", confined=True).run([source]).errors.first
        assert cause in error


def peak_megabytes(work):
    (
        gc.collect(),
        gc.freeze(),
    )  # Or each collection in the work would visit all that tests have kept.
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
    (tmp_path / "f").write_bytes(b"".join(as_released("x" * 10**6, each["ref"]) for each in light))

    def exporting():
        with as_application():
            assert sum(1 for _ in exporter.export(["order"], None)) == 60

    importing = (lambda: manage("import_records", tmp_path / "f"), lambda: load(*light))
    assert max(map(peak_megabytes, (*importing, exporting))) < 50
