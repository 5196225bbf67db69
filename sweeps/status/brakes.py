"""Figures about the records that a brake holds, to help a person tell a mistake from a busy day."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Max, Min, OuterRef, Q, QuerySet

from sweeps.db.sql import probed
from sweeps.declare import values
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass
from sweeps.declare.registry import record_type
from sweeps.engine import brake
from sweeps.models import Event, PassResult, SweepException

BARS = 24
MOST_TRIAL_RUNS = 5


@dataclass(frozen=True)
class Band:
    start: datetime
    end: datetime
    count: int

    @property
    def length(self) -> timedelta:
        return self.end - self.start


@dataclass(frozen=True)
class HeldSummary:
    count: int
    stakes: Counter[str]
    spread: list[Band]  # A histogram of the records' times. Empty if the rule has no `at`.

    @property
    def span(self) -> timedelta:
        return self.spread[-1].end - self.spread[0].start

    @property
    def spike(self) -> Band | None:
        """The band that contains more than half of the records, if there is one."""
        return next((band for band in self.spread if band.count > self.count / 2), None)


def trial_runs(hold: SweepException, pass_: Pass) -> list[int]:
    """The first runs in which the pass changed records that were released from this hold."""
    worked = PassResult.objects.filter(pass_name=pass_.full_name, done__gt=0, released__gt=0)
    changes = Event.objects.filter(
        probed(brake.listed(pass_, hold.workspace_id).filter(record_id=OuterRef("record_id"))),
        workspace=hold.workspace_id,
        record_type=pass_.record_type.label,
        at__gt=hold.opened_at,
        run__in=worked.values("run"),
    )
    return list(changes.order_by("run").values_list("run", flat=True).distinct()[:MOST_TRIAL_RUNS])


def with_ref_and_time(held: QuerySet[Any]) -> QuerySet[Any]:
    return record_type(held.model).named(held.annotate(sweeps_time=F(AT)))


def summarize(held: QuerySet[Any]) -> HeldSummary:
    timed = held.annotate(sweeps_time=F(AT))
    totals = timed.aggregate(count=Count("pk"), first=Min("sweeps_time"), last=Max("sweeps_time"))
    is_timed = isinstance(totals["first"], datetime)
    spread = _spread(timed, totals["first"], totals["last"]) if is_timed else []
    return HeldSummary(totals["count"], values.stakes(held), spread)


def _spread(held: QuerySet[Any], first: datetime, last: datetime) -> list[Band]:
    bars = BARS if last > first else 1
    edges = [first + (last - first) / bars * step for step in range(bars)] + [last]
    up_to = {
        f"up_to_{n}": Count("pk", filter=Q(sweeps_time__lte=edge))
        for n, edge in enumerate(edges[1:])
    }
    totals = [0, *held.aggregate(**up_to).values()]
    return [Band(edges[n], edges[n + 1], totals[n + 1] - totals[n]) for n in range(bars)]
