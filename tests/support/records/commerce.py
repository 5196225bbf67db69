"""Commerce records as a user would import them. Times are minutes from now."""

from datetime import timedelta

from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from commerce.models import Hold, Order, Payment, Stock, Voucher
from tests.support import tables
from tests.support.records.tickets import WorkspaceFactory


def minutes(count):
    return (timezone.now() + timedelta(minutes=count)).isoformat()


def record(type_, **fields):
    return {"type": type_, "workspace": "acme", **fields}


def stock(sku="MUG", on_hand=10, **more):
    return record("stock", sku=sku, on_hand=on_hand, **more)


def voucher(code, **more):
    return record("voucher", **{"sku": "GIFT", "code": code, **more})


def item(sku="MUG", quantity=1, **more):
    return {"sku": sku, "quantity": quantity, **more}


def cart(ref="c1", expires=-1, **more):
    usual = {"status": "open", "expires_at": minutes(expires), "items": [item()]}
    return record("cart", ref=ref, **usual | more)


def order(ref="o1", due=-1, **more):
    usual = {"status": "pending", "terms": "pay_now", "currency": "USD", "total": "40.00"}
    times = {"created_at": minutes(-60), "pay_by": minutes(due), "lines": [item()]}
    return record("order", ref=ref, **usual | times | more)


def payment(status="succeeded", amount="40.00", ref="p1", **more):
    return {"ref": ref, "status": status, "amount": amount, "at": minutes(-5), **more}


def paid_order(ref="o1", **more):
    """Paid five minutes ago, so the safety net is due to fulfill it."""
    return order(ref, **{"due": 60, "payments": [payment(ref=f"{ref}-paid")]} | more)


def billed_order(ref="o1", *installments, **more):
    """Billed by invoice, or by installments that are given as (minutes from now, amount)."""
    schedule = [{"due_at": minutes(due), "amount": amount} for due, amount in installments]
    usual = {"terms": "deposit", "deposit": "0", "billed": True, "billing_account": "cus_1"}
    return order(ref, **usual | {"pay_by": None, "installments": schedule} | more)


def adjustment(amount="10.00", ref="r1", **more):
    return {"ref": ref, "payment": "p1", "amount": amount, "created_at": minutes(-6), **more}


def grant(ref="g1", until=-1, **more):
    usual = {"status": "active", "holder": "customer-7", "valid_until": minutes(until)}
    return record("grant", ref=ref, **usual | more)


def add_expired_carts(prefix, count):
    expired = connection.ops.adapt_datetimefield_value(timezone.now() - timedelta(hours=1))
    connection.cursor().execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %s)"
        " INSERT INTO commerce_cart (workspace_id, ref, status, created_at, expires_at)"
        " SELECT %s, %s || i, 'open', %s, %s FROM n",
        [count, WorkspaceFactory().pk, prefix, expired, expired],
    )
    tables.analyze("commerce_cart")


def status(ref="o1"):
    return Order.objects.get(ref=ref).status


def payments():
    return list(Payment.objects.order_by("pk").values_list("status", "amount", "refunded"))


def counters(sku="MUG"):
    return Stock.objects.values_list("on_hand", "reserved").get(sku=sku)


def assert_stock_is_conserved():
    """The counters, the holds, the ledger and the vouchers all tell one story."""
    for each in Stock.objects.all():
        ledger = dict(each.movements.values_list("kind").annotate(Sum("quantity")))
        reserved, confirmed, released, adjusted = (
            ledger.get(kind, 0)
            for kind in ("ORDER_RESERVE", "ORDER_CONFIRM", "ORDER_RELEASE", "ADJUST")
        )
        held = sum(hold.quantity for hold in Hold.objects.active().filter(stock=each))
        repaired = sum(each.movements.values_list("reserved_change", flat=True))
        assert each.reserved == held == reserved - confirmed - released + repaired
        assert each.on_hand == adjusted - confirmed
        if each.pooled:
            assert each.vouchers.filter(status=Voucher.Status.RESERVED).count() == held
            assert each.vouchers.exclude(status=Voucher.Status.ISSUED).count() == each.on_hand
