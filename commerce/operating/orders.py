"""The buttons on orders. Each docstring is its button's help text."""

from datetime import datetime

from django.db.models import QuerySet

from commerce import actions
from commerce.actions.amendments import Lines
from commerce.facts import orders as facts
from commerce.models import Order
from sweeps import Context
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem


def retry_fulfillment(order: QuerySet[Order], context: Context) -> str:
    """Reserves any stock and leases that the order has lost, and fulfills it once it is paid. The
    fulfillment service gets the same idempotency key again, unless it refused the last one.
    """
    actions.fulfillment.resume_order(order, context)
    if order.filter(~facts.PAYABLE, facts.ON_ACCOUNT, status=Order.Status.INITIATED).exists():
        return "The order has its stock, but it will not be fulfilled until the shop confirms it."
    if not order.filter(facts.PAYABLE).exists():
        return "The order has its stock, but it will not be fulfilled until it is paid in full."
    return "Asked the runner to fulfill the order."


def mark_delivered(order: QuerySet[Order], context: Context) -> None:
    """For an order that you delivered by hand. Deducts its stock and issues its vouchers and
    grants, without calling the fulfillment service. Opens an exception if it is not paid in full.
    """
    if not locked(order).filter(status__in=Order.UNFINISHED).exists():
        raise Problem("The order has just been fulfilled or voided.")
    actions.deliveries.record_manual_delivery(order, context)


def mark_undelivered(order: QuerySet[Order], context: Context) -> None:
    """For a delivery whose outcome was unknown, once you have checked that nothing went out. Retry
    then sends the order as a new delivery, and a void puts its stock back on sale.
    """
    order = locked(order, status=Order.Status.NEEDS_ATTENTION)
    if actions.fulfillment.is_being_sent(order):
        raise Problem(
            "The call to the fulfillment service is still open. "
            "When that shows as an exception, resolve it first."
        )
    actions.fulfillment.discard_delivery_key(order)


def extend(order: QuerySet[Order], context: Context, *, until: datetime) -> None:
    """The order is not voided before then."""
    actions.orders.extend_orders(order, until, context, or_set=True)


def void(order: QuerySet[Order], context: Context) -> None:
    """Releases the order's stock, unless it may have been delivered, and asks Accounting to cancel
    unfinished payments. No later payment revives it, and any money paid is owed as a refund.
    """
    reason = context.reason if context.reason != Order.LAPSED else f"“{context.reason}”"
    actions.orders.void_orders(order, reason, context)
    actions.lookups.request_lookup_of_payable(order, context)


def amend(order: QuerySet[Order], context: Context, *, total: int, lines: Lines) -> str:
    """Changes the total and the lines, and reserves stock to match. Any overpayment is owed as a
    refund. If the order is then paid in full, it is fulfilled.
    """
    if not actions.amendments.amend_order(order, context, total=total, lines=lines):
        raise Problem("That changes nothing.")
    actions.fulfillment.start_fulfillment(order, context)
    return "The order is amended."


def send_as_it_is(order: QuerySet[Order], context: Context) -> str:
    """Fulfills all its lines, although some of its money has gone back. To send less, amend it."""
    actions.approvals.waive_shortfall(order, context)
    return "Asked the runner to fulfill the order."


def approve(order: QuerySet[Order], context: Context) -> str:
    """Sends it for fulfillment now. Check first that it was not delivered long ago."""
    actions.approvals.approve_orders(order, context)
    return "Asked the runner to fulfill the order."
