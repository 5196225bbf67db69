"""Severity decides an item's rank, then urgency. Within a rank, the earliest due goes first."""

from datetime import datetime, timedelta

from django.db.models import Case, Expression, OuterRef, Q, Subquery, When

from attention.models import Kind
from attention.models.kinds import Severity

SOON = timedelta(days=1)
LATER, DUE_SOON, OVERDUE = range(3)
_STEP = 10


def rank_at(now: datetime) -> Expression:
    """An item's rank as an expression. It uses a subquery, because an UPDATE cannot join."""
    kind = Kind.objects.filter(pk=OuterRef("kind")).values(weight=_weight("severity"))
    return _urgency(now) + Subquery(kind)


def outdated(now: datetime) -> Q:
    """Matches items whose stored rank is wrong. It joins, since a subquery would run per item."""
    return ~Q(rank=_urgency(now) + _weight("kind__severity"))


def _weight(severity: str) -> Case:
    return Case(*(When(Q((severity, each)), _STEP * n) for n, each in enumerate(Severity.values)))


def _urgency(now: datetime) -> Case:
    return Case(
        When(due_at__lte=now, then=OVERDUE),
        When(due_at__lte=now + SOON, then=DUE_SOON),
        default=LATER,
    )


def parts(rank: int) -> tuple[str, int]:
    """Split a stored rank into its severity and urgency."""
    weight, urgency = divmod(rank, _STEP)
    return Severity.values[weight], urgency
