"""After an outage: orders with two lines, whose payments need a lookup before their delivery."""

from collections import Counter

from django.db.models import Q

from benchmarks.frame.seeding import NOW, YESTERDAY, Backlog, Sql, after, fill
from benchmarks.workloads import orders, stock
from commerce.models import Hold, Order, OrderLine, Payment
from sweeps.models import Event, Operation, PassSetting, SweepException

LOOKING_UP = "checkout.recover_uncertain_payments"
DELIVERING = "fulfillment.fulfill_paid_orders"
SWEEPS = ("checkout", "fulfillment")
WORKSPACES, AT_ONCE = 8, 64


def fill_uncertain_payments(count: int, workspaces: int) -> None:
    """One for each new order, whose deadline is a day away."""
    orders.fill_orders(Backlog(count, workspaces), pay_by=after(NOW, "86400"))
    its = {"workspace": Sql(f"i % {workspaces} + 1"), "order": Sql("i + 1")}
    ref = Sql("'payment-' || i")
    fill(Payment, count, **its, ref=ref, status="uncertain", amount=4000, at=YESTERDAY)


def seed(count: int) -> None:
    fill_uncertain_payments(count, WORKSPACES)
    for name in (LOOKING_UP, DELIVERING):
        PassSetting.objects.update_or_create(name=name, defaults={"concurrency": AT_ONCE})


def state() -> dict[str, Counter[str]]:
    """All that a recovery changes. Of a time, only whether it is set."""
    parts = {
        "orders": Order.objects.values_list(
            "pk", "status", "fulfillment_key", "fulfill_at", "fulfillment_sent_at"
        ).annotate(dated=Q(fulfilled_at__isnull=False)),
        "lines": OrderLine.objects.values_list("pk", "obligation", "stale_at"),
        "payments": Payment.objects.values_list(
            "pk", "status", "provider_ref", "provider_refunded", "undated"
        ).annotate(read=Q(read_at__isnull=False, recheck_at__isnull=False)),
        "calls": Operation.objects.values_list(
            "workspace", "pass_name", "record_id", "step", "key", "refused"
        ).annotate(settled=Q(answered_at__isnull=False, finished_at__isnull=False)),
        "events": Event.objects.values_list(
            "workspace", "kind", "actor", "record_type", "record_id", "record_ref", "payload"
        ),
        "exceptions": SweepException.objects.values_list("kind", "record_ref"),
        **stock.state(Hold.objects.all()),
    }
    return {part: Counter(map(repr, rows)) for part, rows in parts.items()}
