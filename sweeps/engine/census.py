"""Count a pass's due records by what earlier runs left them as: untried, ready, waiting or parked.

One query reads the due records and the back-offs once each, so many parked records cost little.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from django.db.models import Case, F, Q, QuerySet, Value, When

from sweeps.db.sql import keys_flagged, overlaps
from sweeps.declare.context import Context
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.engine.selection import Backlog
from sweeps.models import Backoff, Operation
from sweeps.models.progress import BackoffQuerySet

_DUE, _READY, _WAITING, _PARKED = 1, 2, 4, 8


@dataclass(frozen=True)
class Census:
    """Each mapping is by workspace."""

    due: dict[int | None, Backlog] = field(default_factory=dict)
    untried: dict[int | None, Backlog] = field(default_factory=dict)
    waiting: Counter[int | None] = field(default_factory=Counter)  # The parked ones too.
    parked: Counter[int | None] = field(default_factory=Counter)
    has_stale: bool = False  # Some parked records are no longer due.

    @classmethod
    def take(cls, pass_: Pass, context: Context, only: Q, *, has_leftovers: bool) -> Self:
        if not (has_leftovers or only):
            backlogs = selection.whole_backlogs(pass_, context)
            return cls(backlogs, backlogs)
        records = selection.pending(pass_, context).filter(only)
        if not has_leftovers:
            backlogs = selection.backlogs(pass_, records)
            return cls(backlogs, backlogs)
        rows = overlaps(_flagged_due(pass_, records), _flagged(_backoffs(pass_), context.now))
        census = cls(has_stale=any(flags == _PARKED for _, flags, _, _ in rows))
        for pk, flags, count, first in rows:
            if flags & _DUE:
                backlog = Backlog(count, first)
                census.due[pk] = census.due[pk] + backlog if pk in census.due else backlog
                census.waiting[pk] += count if flags & (_WAITING | _PARKED) else 0
                census.parked[pk] += count if flags & _PARKED else 0
                if flags == _DUE:
                    census.untried[pk] = backlog
        return census


def stale(pass_: Pass, records: QuerySet[Any], now: datetime, most: int) -> list[tuple[Any, str]]:
    """The workspace and key of parked records that are not among `records`, and have no call."""
    calls = Operation.objects.unfinished().filter(pass_name=pass_.full_name).values("record_id")
    parked = _backoffs(pass_).parked().exclude(record_id__in=calls)
    return keys_flagged(_flagged_due(pass_, records), _flagged(parked, now), _PARKED, most)


def _backoffs(pass_: Pass) -> BackoffQuerySet:
    return Backoff.objects.filter(pass_name=pass_.full_name)


def _flagged_due(pass_: Pass, records: QuerySet[Any]) -> QuerySet[Any]:
    type_ = pass_.record_type
    return records.values_list(type_.workspace_sql, type_.key_sql, Value(_DUE), F(AT))


def _flagged(backoffs: QuerySet[Backoff], now: datetime) -> QuerySet[Any]:
    state = Case(
        When(next_try_at=None, then=_PARKED),
        When(next_try_at__lte=now, then=_READY),
        default=_WAITING,
    )
    return backoffs.values_list("workspace", "record_id", state)
