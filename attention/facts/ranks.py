"""Severity decides an item's rank, then urgency. Within a rank, the earliest due goes first."""

from datetime import datetime, timedelta

from django.db.models import Case, Expression, OuterRef, Subquery, When

from attention.models import Kind
from attention.models.kinds import Severity

SOON = timedelta(days=1)
LATER, DUE_SOON, OVERDUE = range(3)
_STEP = 10


def rank_at(now: datetime) -> Expression:
    weights = (When(severity=each, then=_STEP * n) for n, each in enumerate(Severity.values))
    kind = Kind.objects.filter(pk=OuterRef("kind")).values(weight=Case(*weights))
    urgency = Case(
        When(due_at__lte=now, then=OVERDUE),
        When(due_at__lte=now + SOON, then=DUE_SOON),
        default=LATER,
    )
    return urgency + Subquery(kind)


def parts(rank: int) -> tuple[str, int]:
    """The severity and the urgency that a stored rank stands for."""
    weight, urgency = divmod(rank, _STEP)
    return Severity.values[weight], urgency
