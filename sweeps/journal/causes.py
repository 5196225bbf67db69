"""Find the exceptions and causes that need a person, because waiting will not clear them."""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from sweeps.models import SweepException
from sweeps.models.exceptions import SweepExceptionQuerySet

# A watch's summary exception often only means that a pass is working through a backlog.
SUMMARY_GRACE = timedelta(minutes=10)


def unattended(now: datetime) -> SweepExceptionQuerySet:
    """The open exceptions that are not informational, not snoozed, and not about to clear alone."""
    retrying = Q(kind=SweepException.RECORD_FAILED, parked=False)
    new_summary = Q(record_id="", opened_at__gt=now - SUMMARY_GRACE) & ~Q(
        kind__in=SweepException.STOPPAGES
    )
    return (
        SweepException.objects.pressing(now).with_backoff().exclude(retrying).exclude(new_summary)
    )


def having(exceptions: QuerySet[SweepException]) -> Q:
    """Matches the causes of these open exceptions."""
    return Q(Exists(exceptions.filter(cause=OuterRef("pk"))), open_count__gt=0)
