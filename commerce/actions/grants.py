from datetime import datetime

from django.db.models import QuerySet

from commerce.models import Grant
from sweeps import Context, events
from sweeps.sql import locked


def extend_grants(grants: QuerySet[Grant], until: datetime, context: Context) -> None:
    grants = locked(grants.filter(status=Grant.Status.ACTIVE, valid_until__lt=until))
    grants.update(valid_until=until)
    events.record(grants, "grant.extended", context, {"until": until.isoformat()})


def expire_grants(grants: QuerySet[Grant], context: Context) -> None:
    grants = locked(grants.filter(status=Grant.Status.ACTIVE))
    grants.update(status=Grant.Status.EXPIRED)
    events.record(grants.order_by("valid_until", "pk"), "grant.expired", context)
