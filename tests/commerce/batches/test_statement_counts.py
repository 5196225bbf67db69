"""The number of statements does not depend on how many records, lines or payments there are."""

import pytest

from commerce.models import Grant, Hold, Order, Payment, Voucher
from commerce.remote.deliveries import Deliver
from commerce.remote.leases import Confirm, Return
from commerce.remote.payments import Recover
from commerce.remote.reading import Reread
from sweeps.models import Webhook
from tests.commerce.batches.steps import Batch, found, statements
from tests.support.api import endpoint
from tests.support.product import load
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    item,
    minutes,
    order,
    paid_order,
    payment,
    stock,
    voucher,
)

SIZES = {"few": 3, "many": 40}


def refs(name):
    return [f"{name}{n}" for n in range(SIZES[name])]


def assert_same_for_each_size(count):
    assert count("few") == count("many")


@pytest.mark.parametrize("steps", [Recover, Reread])
@pytest.mark.parametrize("status", ["succeeded", "authorized", "failed", "pending", None])
def test_looking_up_payments(sandbox, steps, status):
    load(stock(on_hand=100))

    def count(name):
        unknown = (payment("uncertain", ref=ref, check_at=minutes(-1)) for ref in refs(name))
        load(*(order(each["ref"], 60, status="initiated", payments=[each]) for each in unknown))
        batch = Batch(steps(), Payment.objects.filter(ref__startswith=name))
        batch.prepare(), batch.settle(lambda each: status and found(each, status))
        return batch.counts

    assert_same_for_each_size(count)
    assert {each.status for each in Payment.objects.all()} == {
        "uncertain" if status in ("pending", None) else status
    }


def test_looking_up_the_payments_of_delivered_orders_with_webhooks(sandbox, configure):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    load(stock(on_hand=100)), endpoint(sandbox.url, "payment.reported")

    def count(name):
        delivered = {"status": "fulfilled", "terms": "on_account"}
        load(
            *(order(ref, payments=[payment("pending", ref=ref)], **delivered) for ref in refs(name))
        )
        batch = Batch(Recover(), Payment.objects.filter(ref__startswith=name))
        batch.prepare(), batch.settle(found)
        return batch.counts

    assert_same_for_each_size(count)
    assert Webhook.objects.count() == 43


def test_delivering_orders_with_grants_and_vouchers(sandbox):
    load(
        stock(on_hand=100),
        stock("CLUB", 100, grant_days=30),
        *(voucher(f"V{n}") for n in range(43)),
    )

    def count(name):
        load(*(paid_order(ref, lines=[item(), item("CLUB"), item("GIFT")]) for ref in refs(name)))
        batch = Batch(Deliver(), Order.objects.filter(ref__startswith=name))
        batch.prepare(), batch.settle()
        return batch.counts

    assert_same_for_each_size(count)
    assert Grant.objects.count() == Voucher.objects.filter(status="issued").count() == 43
    assert_stock_is_conserved()


@pytest.mark.parametrize(
    ("steps", "status", "answer", "lease"),
    [
        (Confirm, "pending", {"status": "confirmed"}, "confirmed"),
        (Confirm, "pending", {"refused": "None left."}, "refused"),
        (Return, "void", None, "returned"),
    ],
)
def test_confirming_and_returning_leases(sandbox, steps, status, answer, lease):
    load(stock(on_hand=100, supplier="north"))

    def count(name, *only):
        leased = {"status": status, "lines": [item(lease="pending")]}
        load(*(paid_order(ref, **leased) for ref in only or refs(name)))
        batch = Batch(steps(), Hold.objects.filter(line__order__ref__startswith=name))
        batch.prepare(), batch.settle(lambda hold: answer)
        return batch.counts

    count("first", "first")  # The first exception also creates its cause.
    assert_same_for_each_size(count)
    assert {hold.lease for hold in Hold.objects.all()} == {lease}


@pytest.mark.parametrize("with_service", [True, False])
def test_fulfilling_one_order_of_many_lines_with_grants_and_vouchers(request, with_service):
    if with_service:
        request.getfixturevalue("sandbox")
    load(*(stock(f"CLUB{n}", grant_days=30) for n in range(300)))
    load(*(voucher(f"V{n}") for n in range(303)))

    def count(size):
        lines = [item(sku) for n in range(size) for sku in (f"CLUB{n}", "GIFT")]
        load(paid_order(f"o{size}", lines=lines))
        batch = Batch(Deliver(), Order.objects.filter(ref=f"o{size}"))
        if batch.prepare() != [None]:
            batch.settle()
        return batch.counts

    assert count(3) == count(300)
    assert Grant.objects.count() == Voucher.objects.filter(status="issued").count() == 303


@pytest.mark.parametrize("way", ["api", "import", "import of a stored order"])
def test_placing_an_order_with_many_payments_and_vouchers(api, way):
    load(*(voucher(f"V{n}") for n in range(304)))

    def count(size):
        names = [f"p{size}-{n}" for n in range(size)]
        paid = [payment(amount="1.00", ref=name, provider_ref=f"pi_{name}") for name in names]
        ref, terms = f"o{size}", {"total": f"{size}.00", "lines": [item("GIFT")] * size}
        if way == "import of a stored order":
            load(order(ref, 60, **terms))
        with statements() as sent:
            if way == "api":
                api.order(ref, payments=paid, **terms)
            else:
                load(order(ref, 60, payments=paid, **terms))
        return len(sent)

    count(1)  # The first request also stores when its token was used, and asks for a run.
    assert count(3) == count(300)
    assert Payment.objects.filter(status="succeeded").count() == 304
