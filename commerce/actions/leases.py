"""Record a supplier's answers about leases, and release the holds of orders."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, OuterRef, QuerySet, Subquery

from commerce.actions.flags import LEASE_REFUSED, flag_orders
from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.goods.holds import release_holds
from commerce.actions.goods.obligations import mark_stale
from commerce.facts import keys
from commerce.models import Hold, Order
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import (
    Statement,
    among,
    assign,
    compiled,
    fetch_all,
    load_all,
    locked,
    locked_parents,
    matching,
    pks_of,
    select,
    update_all,
)
from sweeps.toolkit.errors import Problem


def prepare_leases(leases: QuerySet[Hold], context: Context) -> None:
    """Give a key, and so a connection, to each lease that has none."""
    keyless = _keyless(pks=pks_of(leases))
    orders = {each.pk: each for each in fetch_all(Order, (row[1] for row in keyless))}
    load_all(list(orders.values()), "workspace")
    keyed = [
        Hold(
            pk=pk,
            lease_key=keys.derive(orders[order_id], "lease", sku, earlier or 0),
            lease_connection=context.connection,
        )
        for pk, order_id, sku, earlier in keyless
    ]
    update_all(keyed, ["lease_key", "lease_connection"])


@compiled
def _keyless(*, pks: list[int]) -> Statement[list[Any]]:
    """Each hold's id, order and SKU, and how many holds of that SKU the order had before it."""
    earlier = Hold.objects.filter(
        line__order=OuterRef("line__order"), stock=OuterRef("stock"), pk__lt=OuterRef("pk")
    )
    count = Subquery(earlier.values("stock").annotate(count=Count("pk")).values("count"))
    keyless = Hold.objects.filter(among("pk", pks), lease_key="")
    return select(keyless.values_list("pk", "line__order", "stock__sku", count))


def confirm_leases(leases: QuerySet[Hold], context: Context) -> None:
    start_fulfillment(_record_answer(leases, Hold.Lease.CONFIRMED, context), context)


def refuse_leases(leases: QuerySet[Hold], why: str, context: Context) -> None:
    orders = _record_answer(leases, Hold.Lease.REFUSED, context)
    flag_orders(orders, f"The supplier refused a lease: {why}", context, kind=LEASE_REFUSED)


def record_late_answers(answers: Sequence[tuple[Hold, str]], context: Context) -> None:
    """The supplier answered about leases that were no longer pending, which changes nothing."""
    payloads = [(lease.pk, {"found": status}) for lease, status in answers]
    events.record_each(Hold, payloads, "lease.answered_late", context)


def return_leases(leases: QuerySet[Hold], context: Context) -> None:
    """Record that the supplier has been told that these leases are no longer needed."""
    leases = locked(leases, status=Hold.Status.RELEASED)
    assign(leases, lease=Hold.Lease.RETURNED)
    events.record(leases, "lease.returned", context)


def release_placed_holds(holds: QuerySet[Hold], note: str, context: Context) -> None:
    orders = locked_parents(Order, holds, "line__order")
    if orders.filter(fulfillment_sent_at__isnull=False).exists():
        raise Problem(
            "Its order may have been delivered, so this stock cannot go back on sale yet."
        )
    holds = locked(holds, status=Hold.Status.ACTIVE, line__isnull=False)
    mark_stale(orders, context)
    events.record(holds, "hold.released", context)
    release_holds(holds, note, context)


def _record_answer(leases: QuerySet[Hold], status: str, context: Context) -> QuerySet[Order]:
    """Set the pending leases to `status`. Return the orders of those whose hold is active."""
    locked_parents(Order, leases, "line__order")
    leases = locked(leases, lease=Hold.Lease.PENDING)
    assign(leases, lease=status)
    events.record(leases, f"lease.{status}", context)
    orders = locked_parents(Order, matching(leases, status=Hold.Status.ACTIVE), "line__order")
    mark_stale(orders, context)
    return orders
