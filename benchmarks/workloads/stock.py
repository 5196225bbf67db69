"""The holds behind carts and orders: two to each, on the SKUs of its workspace."""

from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import F, Q, QuerySet, Sum

from benchmarks.frame.seeding import YESTERDAY, Sql, fill
from benchmarks.workloads.contest import State
from commerce.models import Hold, Movement, Stock, Voucher


def fill_stock(workspaces: int, skus: int, owners: int) -> dict[str, Sql]:
    """Return the columns that items, lines and holds share. Row `i` belongs to owner `i / 2`."""
    home, sku = Sql(f"i % {workspaces} + 1"), Sql(f"'sku-' || (i / {workspaces})")
    fill(Stock, workspaces * skus, workspace=home, sku=sku, on_hand=6 * owners + 1_000_000)
    chosen = f"(i / 2 / {workspaces} * 7919 % 10007 + i % 2) % {skus}"
    return {
        "workspace": Sql(f"i / 2 % {workspaces} + 1"),
        "stock": Sql(f"{chosen} * {workspaces} + i / 2 % {workspaces} + 1"),
        "quantity": Sql("i % 3 + 1"),
    }


def fill_holds(count: int, shared: dict[str, Sql], **owner: Any) -> None:
    fill(Hold, count, created_at=YESTERDAY, **shared, **owner)
    fill(Movement, count, hold=Sql("i + 1"), kind="ORDER_RESERVE", at=YESTERDAY, **shared)
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE commerce_stock SET reserved = held.quantity FROM"
            " (SELECT stock_id, SUM(quantity) AS quantity FROM commerce_hold GROUP BY 1) held"
            " WHERE held.stock_id = commerce_stock.id"
        )


def release(holds: QuerySet[Hold], note: str, now: datetime) -> None:
    """For the ORM loops. Stock is taken in id order, so that two workers cannot deadlock."""
    active = holds.filter(status=Hold.Status.ACTIVE).annotate(pooled=F("stock__pooled"))
    held = list(active.order_by("stock").select_for_update(of=("self",)))
    Hold.objects.filter(pk__in=[hold.pk for hold in held]).update(status=Hold.Status.RELEASED)
    Movement.objects.bulk_create(
        Movement(
            workspace_id=hold.workspace_id,
            stock_id=hold.stock_id,
            hold=hold,
            kind=Movement.Kind.ORDER_RELEASE,
            quantity=hold.quantity,
            note=note,
            at=now,
        )
        for hold in held
    )
    for hold in held:
        Stock.objects.filter(pk=hold.stock_id).update(reserved=F("reserved") - hold.quantity)
    if any(hold.pooled for hold in held):
        Voucher.objects.filter(hold__in=held).update(status=Voucher.Status.AVAILABLE, hold=None)


def state(holds: QuerySet[Hold]) -> State:
    held = Sum("holds__quantity", filter=Q(holds__status=Hold.Status.ACTIVE), default=0)
    movements = Movement.objects.filter(hold__in=holds)
    return {
        "holds": holds.values_list("pk", "status"),
        "movements": movements.values_list(
            "workspace", "stock", "hold", "kind", "quantity", "reserved_change", "note"
        ),
        # Against the holds, so that it is the same after a sample as after the whole backlog.
        "counters": Stock.objects.values_list("pk", "on_hand", F("reserved") - held),
    }
