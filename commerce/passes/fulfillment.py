"""The fulfillment sweep. Its two passes share its lock, so they cannot send one order at once."""

from datetime import timedelta

from django.db.models import Q

from commerce.facts import connections, history
from commerce.facts import orders as facts
from commerce.models import Order
from commerce.remote.deliveries import Deliver, give_up_delivery
from commerce.services import FULFILLMENT
from sweeps import Context, Due, Sweep
from sweeps.toolkit.passes import AsOf, Condition, Options

STUCK_AFTER = timedelta(minutes=5)  # Gives a shop that delivers by itself time to report that.
FRESH_FOR = timedelta(hours=12)

fulfillment = Sweep("fulfillment", every=timedelta(minutes=1))

_SENDABLE: dict[str, Condition | AsOf] = {
    **facts.FULFILLABLE,
    "It does not wait for approval": AsOf(lambda now: ~history.order_needs_approval(now)),
}


def _is_old_and_unsent(context: Context) -> Q:
    """The brake counts only old, unsent orders, so that a burst of new sales cannot trip it."""
    return Q(fulfillment_key="") & history.older(history.PAYABLE_SINCE, FRESH_FOR, context.now)


_DELIVERING = Options(
    service=FULFILLMENT.via(connections.DELIVERY),
    attempts=1,
    on_parked=give_up_delivery,
    brake_floor=100,
    brake_when=_is_old_and_unsent,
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
    """Fulfill orders that have been payable for a while, but whose fulfillment never started."""


@fulfillment.remote(Due(Order, at="fulfill_at", when=_SENDABLE), **_DELIVERING)
class fulfill_paid_orders(Deliver):
    """Fulfill orders as soon as a payment, a confirmed lease or an operator makes them ready."""
