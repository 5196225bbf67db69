"""A person's approval of an order, refund or bill that the sweeps will not send by themselves."""

from django.db.models import F, OuterRef, QuerySet, Subquery

from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.goods.obligations import mark_stale
from commerce.actions.money.adjustments import SENDING
from commerce.actions.money.lookups import request_lookup
from commerce.facts import orders as facts
from commerce.facts.history import UNSENT
from commerce.models import Adjustment, Bill, Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import locked, locked_parents

APPROVAL_NEEDED = "approval_needed"


def approve_orders(orders: QuerySet[Order], context: Context) -> None:
    """The orders' payments are looked up before sending, since the money may be gone by now."""
    orders = locked(orders, facts.UNDER_WAY, fulfillment_key="")
    orders.update(cleared_at=context.now, fulfillment_sent_at=None)
    events.record(orders, "order.approved", context)
    relied_on = Payment.objects.filter(order__in=orders, status__in=Payment.RECEIVED)
    request_lookup(relied_on.exclude(provider_ref=""), context)
    start_fulfillment(orders, context)


def waive_shortfall(order: QuerySet[Order], context: Context) -> None:
    """Let the order ship underpaid. If more of its money goes back later, it waits again."""
    order = locked(order, facts.SHORT_AFTER_REVERSAL)
    for short, currency in order.values_list(F("total") - facts.CREDITED, "currency"):
        order.update(waived=F("waived") + short, cleared_at=context.now)
        events.record(order, "order.waived", context, {"amount": int(short), "currency": currency})
    mark_stale(order, context)
    start_fulfillment(order, context)


def approve_refunds(refunds: QuerySet[Adjustment], context: Context) -> None:
    locked_parents(Order, refunds, "order")
    refunds = locked(refunds, UNSENT, status=Adjustment.Status.IN_PROGRESS)
    refunded = Payment.objects.filter(pk=OuterRef("payment")).values("refunded")
    refunds.update(send_at=context.now, refunded_before=Subquery(refunded))
    paid = Payment.objects.filter(pk__in=refunds.values("payment"))
    request_lookup(paid.exclude(provider_ref=""), context)
    coordination.prompt(SENDING, refunds, context)


def approve_bills(bills: QuerySet[Bill], context: Context) -> None:
    locked_parents(Order, bills, "order")
    bills = locked(bills, status=Bill.Status.SCHEDULED)
    bills.filter(key="").update(sent_at=None)
    bills.update(retry_at=context.now, approved=True)
    coordination.prompt("checkout.recover_billing", bills, context)
