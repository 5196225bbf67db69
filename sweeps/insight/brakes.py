"""What a brake holds, laid out so that a person can tell a mistake from a busy day."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Max, Min, Q, QuerySet

from sweeps.due import AT
from sweeps.registry import record_type

BARS = 24
SAMPLE = 5


@dataclass(frozen=True)
class Band:
    start: datetime
    end: datetime
    count: int


@dataclass(frozen=True)
class Held:
    count: int
    stakes: Counter[str]
    spread: list[Band]  # Empty if the rule has no time.
    samples: list[Any]  # The oldest and the newest, `named`, with their time and worth.

    @property
    def span(self) -> timedelta:
        return self.spread[-1].end - self.spread[0].start


def survey(held: QuerySet[Any]) -> Held:
    """`held` is in the order in which it would be released."""
    type_ = record_type(held.model)
    timed = held.annotate(sweeps_time=F(AT))
    totals = timed.aggregate(count=Count("pk"), first=Min("sweeps_time"), last=Max("sweeps_time"))
    named = type_.named(timed)
    ends = [*named[:SAMPLE], *reversed(named.reverse()[:SAMPLE])]
    for record in ends:
        record.sweeps_worth = type_.worth(record)
    is_timed = isinstance(totals["first"], datetime)
    spread = _spread(timed, totals["first"], totals["last"]) if is_timed else []
    return Held(totals["count"], type_.stakes(held), spread, list(dict.fromkeys(ends)))


def _spread(held: QuerySet[Any], first: datetime, last: datetime) -> list[Band]:
    bars = BARS if last > first else 1
    edges = [first + (last - first) / bars * step for step in range(bars)] + [last]
    up_to = {
        f"up_to_{n}": Count("pk", filter=Q(sweeps_time__lte=edge))
        for n, edge in enumerate(edges[1:])
    }
    totals = [0, *held.aggregate(**up_to).values()]
    return [Band(edges[n], edges[n + 1], totals[n + 1] - totals[n]) for n in range(bars)]
