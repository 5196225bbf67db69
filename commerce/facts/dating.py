"""Find and order rows by a time that one of several columns holds."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import F, Q
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThan, LessThan

from sweeps.toolkit.db import Sql


@dataclass(frozen=True)
class Period:
    """Whole days in a time zone, from `first` to `last` inclusive."""

    first: date
    last: date
    zone: ZoneInfo

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time.min, self.zone)

    @property
    def end(self) -> datetime:
        return datetime.combine(self.last + timedelta(days=1), time.min, self.zone)

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=n) for n in range((self.last - self.first).days + 1)]


class Dating:
    """A row's time is the first of these columns that is not null."""

    def __init__(self, *columns: str) -> None:
        self.columns = columns

    @property
    def moment(self) -> Sql:
        return Coalesce(*self.columns) if len(self.columns) > 1 else F(self.columns[0])

    def between(self, start: datetime | None, end: datetime | None) -> Q:
        """From `start` to just before `end`.

        Each column is tested by itself, since no index serves `COALESCE` under row-level security.
        """
        bounds = {test: bound for test, bound in (("gte", start), ("lt", end)) if bound}
        options = (
            Q(
                **dict.fromkeys(self.columns[:place]),
                **{f"{column}__{t}": bounds[t] for t in bounds},
            )
            for place, column in enumerate(self.columns)
        )
        return Q(*options, _connector=Q.OR) if bounds else Q()

    def after(self, moment: datetime, pk: int) -> Q:
        """The rows that follow this one, in the order of time and then id."""
        return self.between(moment, None) & (Q(GreaterThan(self.moment, moment)) | Q(pk__gt=pk))

    def before(self, moment: datetime, pk: int) -> Q:
        until = self.between(None, moment + timedelta(microseconds=1))
        return until & (Q(LessThan(self.moment, moment)) | Q(pk__lt=pk))


PAYMENT_DATE = Dating("at")
REFUND_DATE = Dating("ended_at", "created_at")
