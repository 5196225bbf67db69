"""Both passes are in one sweep, so one lock keeps them from sending an order at the same time."""

from datetime import timedelta

from django.db.models import Q

from commerce.facts import history
from commerce.facts import orders as facts
from commerce.models import Order
from commerce.remote import FULFILLMENT
from commerce.remote.deliveries import Deliver, hand_over
from sweeps import Context, Due, Sweep
from sweeps.toolkit.passes import AsOf, Condition, Options

STUCK_AFTER = timedelta(minutes=5)  # Lets a shop that delivers by itself say so first.
FRESH_FOR = timedelta(hours=12)

fulfillment = Sweep("fulfillment", every=timedelta(minutes=1))

_SENDABLE: dict[str, Condition | AsOf] = {
    **facts.FULFILLABLE,
    "It does not wait for approval": AsOf(lambda now: ~history.order_needs_approval(now)),
}


def _is_a_backlog(context: Context) -> Q:
    """The brake counts only these, so that no number of new sales trips it."""
    return Q(fulfillment_key="") & history.older(history.PAYABLE_SINCE, FRESH_FOR, context.now)


_DELIVERING = Options(
    service=FULFILLMENT, attempts=1, on_parked=hand_over, brake_floor=100, brake_when=_is_a_backlog
)


@fulfillment.remote(
    Due(
        Order,
        at=history.PAID_AT,
        after=STUCK_AFTER,
        when={**_SENDABLE, "Nothing has started its fulfillment": Q(fulfill_at=None)},
    ),
    **_DELIVERING | Options(limit=25),
)
class fulfill_stuck_orders(Deliver):
    """Fulfill orders that have been payable for a while, and that nothing has started on."""


@fulfillment.remote(Due(Order, at="fulfill_at", when=_SENDABLE), **_DELIVERING)
class fulfill_paid_orders(Deliver):
    """Fulfill orders as soon as a payment, a lease or an operator clears them."""
