"""Record a supplier's answers about leases, and release the holds of orders."""

from django.db.models import QuerySet

from commerce.actions.flags import LEASE_REFUSED, flag_orders
from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.goods.holds import release_holds
from commerce.actions.goods.obligations import mark_stale
from commerce.facts import keys
from commerce.models import Hold, Order
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked, locked_parents, matching
from sweeps.toolkit.errors import Problem


def prepare_lease(lease: Hold) -> None:
    if lease.lease_key:
        return
    order = Order.objects.select_related("workspace").get(lines=lease.line_id)
    earlier = Hold.objects.filter(line__order=order, stock=lease.stock_id, pk__lt=lease.pk)
    key = keys.derive(order, "lease", lease.stock.sku, earlier.count())
    lease.row.update(lease_key=key)


def confirm_leases(leases: QuerySet[Hold], context: Context) -> None:
    start_fulfillment(_record_answer(leases, Hold.Lease.CONFIRMED, context), context)


def refuse_leases(leases: QuerySet[Hold], why: str, context: Context) -> None:
    orders = _record_answer(leases, Hold.Lease.REFUSED, context)
    flag_orders(orders, f"The supplier refused a lease: {why}", context, kind=LEASE_REFUSED)


def return_leases(leases: QuerySet[Hold], context: Context) -> None:
    """Record that the supplier has been told that these leases are no longer needed."""
    leases = locked(leases, status=Hold.Status.RELEASED)
    leases.update(lease=Hold.Lease.RETURNED)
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
    leases.update(lease=status)
    events.record(leases, f"lease.{status}", context)
    orders = locked_parents(Order, matching(leases, status=Hold.Status.ACTIVE), "line__order")
    mark_stale(orders, context)
    return orders
