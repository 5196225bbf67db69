"""Conditions under which an order, refund or bill waits for a person's approval.

Work that fell due long ago and was never attempted may have been done by other means, as in a
shop's imported history.
"""

from datetime import datetime, timedelta

from django.db.models import DateTimeField, Exists, ExpressionWrapper, F, OuterRef, Q, Subquery
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import LessThanOrEqual

from commerce.facts.orders import IN_DISPUTE, MONEY_IS_GONE, PAYMENTS, REFUND_FAILED
from commerce.models import Order, Payment

LONG_AGO = timedelta(days=7)

_LAST_PAYMENT = PAYMENTS.filter(status__in=Payment.RECEIVED).order_by("-at").values("at")
PAID_AT = Coalesce(Subquery(_LAST_PAYMENT[:1]), "created_at")
PAYABLE_SINCE = Greatest(PAID_AT, Coalesce("cleared_at", "created_at"))

UNSENT = Q(sent_at=None, provider_ref="")  # For adjustments and bills.
REFUNDED_MEANWHILE = Q(payment__refunded__gt=F("refunded_before"))  # For adjustments.
# For bills: the order's money is disputed, has all gone back, or is owed after a failed refund.
REVERSED = Exists(
    Order.objects.filter(MONEY_IS_GONE | IN_DISPUTE | REFUND_FAILED, pk=OuterRef("order"))
)


def older(at: Combinable, age: timedelta, now: datetime) -> Q:
    return Q(LessThanOrEqual(ExpressionWrapper(at + age, DateTimeField()), now))


def order_needs_approval(now: datetime) -> Q:
    """It is old, or the shop may have sent it with no key, so nothing could detect a repeat."""
    sent = Q(fulfillment_sent_at__isnull=False) | Q(external=True, cleared_at=None)
    return Q(fulfillment_key="") & (sent | older(PAYABLE_SINCE, LONG_AGO, now))


def refund_needs_approval(now: datetime) -> Q:
    """It is unsent, and either old or possibly the same as a refund made since its request."""
    return UNSENT & (REFUNDED_MEANWHILE | older(Coalesce("send_at", "created_at"), LONG_AGO, now))


def bill_needs_approval(now: datetime) -> Q:
    """The shop sent it with no key, or it is unsent and either old or due on a `REVERSED` order."""
    sent_with_no_key = Q(sent_at__isnull=False, key="", provider_ref="")
    due_at = Coalesce("retry_at", "due_at")
    is_reversed = Q(older(due_at, timedelta(0), now), REVERSED, approved=False)
    is_old = older(due_at, LONG_AGO, now)
    return sent_with_no_key | (UNSENT & (is_old | is_reversed))
