"""The reservations sweep: release the stock of checkouts that were never finished."""

from datetime import timedelta

from django.db.models import Exists, Q, QuerySet

from commerce import actions
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from sweeps import Context, Due, Sweep
from sweeps.toolkit.db import probed
from sweeps.toolkit.passes import AsOf

reservations = Sweep("reservations", every=timedelta(minutes=5))

# A pending payment does not protect an order: this sweep exists for callbacks that never came.
_PROTECTING = [*Payment.RECEIVED, Payment.Status.UNCERTAIN]


@reservations.bulk(
    Due(
        Order,
        at="created_at",
        after=timedelta(minutes=30),
        when={
            # `UNDER_WAY` is redundant, but lets the database use the index of unfinished orders.
            "The order is still initiated": facts.UNDER_WAY & Q(status=Order.Status.INITIATED),
            "It has no deadline, or that has passed": AsOf(
                lambda now: Q(pay_by=None) | Q(pay_by__lte=now)
            ),
            "It is not payable": ~facts.PAYABLE,
            "Nothing is received or uncertain": ~Exists(
                facts.PAYMENTS.filter(Q(status__in=_PROTECTING) | ~Q(doubt=""))
            ),
            # With `Exists`, PostgreSQL would plan a join, which might scan every hold.
            "It still reserves stock": probed(facts.ACTIVE_HOLDS),
        },
    )
)
def release_stale_reservations(orders: QuerySet[Order], context: Context) -> None:
    """Release the stock and vouchers of checkouts that were never finished."""
    actions.orders.release_orders(orders, "stale-reservation sweep", context)
