"""Which causes need a person, as opposed to more time."""

from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from sweeps.models import SweepException

# A watch's count of held-up records often only means that a pass is working through a backlog.
PATIENCE = timedelta(minutes=10)


def unattended(now: datetime) -> QuerySet[SweepException]:
    """Those that matter, and that no retry is going to close."""
    retrying = Q(kind=SweepException.RECORD_FAILED, parked=False)
    passing = Q(record_id="", opened_at__gt=now - PATIENCE) & ~Q(kind__in=SweepException.STOPPAGES)
    return SweepException.objects.pressing(now).with_backoff().exclude(retrying).exclude(passing)


def having(exceptions: QuerySet[SweepException]) -> Q:
    """Matches the causes of these open exceptions."""
    return Q(Exists(exceptions.filter(cause=OuterRef("pk"))), open_count__gt=0)
