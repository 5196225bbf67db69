from django.db.models import QuerySet

from commerce.models import Grant
from sweeps import Context, events
from sweeps.sql import locked


def expire_grants(grants: QuerySet[Grant], context: Context) -> None:
    grants = locked(grants.filter(status=Grant.Status.ACTIVE))
    grants.update(status=Grant.Status.EXPIRED)
    events.record(grants.order_by("valid_until", "pk"), "grant.expired", context)
