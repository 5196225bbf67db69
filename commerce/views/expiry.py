"""Work out when a pass will end each hold, from the passes' rules and current settings."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import Model

from commerce.actions.orders import VOIDING
from commerce.models import Cart, Hold, Order
from commerce.views.next_steps import RELEASING
from sweeps.toolkit.pages import why

ABANDONING = "checkout.abandon_expired_carts"
EXPIRING = "checkout.expire_unplaced_holds"


def with_expiry(holds: Sequence[Hold], now: datetime) -> list[tuple[Hold, datetime | None]]:
    """Pair each hold with its expiry, or None if no pass will end it, as for a paid order."""
    records: list[Any] = [*holds, *(hold.owner for hold in holds)]
    ends: list[tuple[type[Model], str, datetime]] = []
    for model in (Hold, Cart, Order):
        rows = model.objects.filter(pk__in=[each.pk for each in records if type(each) is model])
        readings = why.readings(rows, now, only=(ABANDONING, EXPIRING, VOIDING, RELEASING))
        coming = (each for each in readings if each.will_be_due)
        ends += [(model, each.key, each.due_at) for each in coming if each.due_at]

    def expiry(hold: Hold) -> datetime | None:
        keys = {(Hold, str(hold.pk)), (type(hold.owner), str(hold.owner.pk))}
        return min((at for model, key, at in ends if (model, key) in keys), default=None)

    return [(hold, expiry(hold)) for hold in holds]
