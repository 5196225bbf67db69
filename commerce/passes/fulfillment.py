"""Both passes are in one sweep, so one lock keeps them from sending an order at the same time."""

from datetime import timedelta

from django.db.models import Q, Subquery
from django.db.models.functions import Coalesce

from commerce.facts import orders as facts
from commerce.models import Order, Payment
from commerce.remote import FULFILLMENT
from commerce.remote.deliveries import Deliver, hand_over
from sweeps import Due, Sweep

STUCK_AFTER = timedelta(minutes=5)  # Lets a shop that delivers by itself say so first.

fulfillment = Sweep("fulfillment", every=timedelta(minutes=1))

_LAST_PAYMENT = facts.PAYMENTS.filter(status__in=Payment.RECEIVED).order_by("-at").values("at")


@fulfillment.remote(
    Due(
        Order,
        at=Coalesce(Subquery(_LAST_PAYMENT[:1]), "created_at"),
        after=STUCK_AFTER,
        when={**facts.FULFILLABLE, "Nothing has started its fulfillment": Q(fulfill_at=None)},
    ),
    limit=25,
    service=FULFILLMENT,
    attempts=1,
    on_parked=hand_over,
)
class fulfill_stuck_orders(Deliver):
    """Fulfill orders that have been payable for a while, and that nothing has started on."""


@fulfillment.remote(
    Due(Order, at="fulfill_at", when=facts.FULFILLABLE),
    service=FULFILLMENT,
    attempts=1,
    on_parked=hand_over,
)
class fulfill_paid_orders(Deliver):
    """Fulfill orders as soon as a payment, a lease or an operator clears them."""
