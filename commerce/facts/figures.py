"""Add up a figure of the Money page, or list its rows.

Both come from `Part.within`, so a figure's total, chart, rows and CSV cannot disagree. Every sum is
grouped by currency, so two currencies are never added.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, Count, ExpressionWrapper, F, Q, QuerySet, Sum, Value
from django.db.models.expressions import Combinable
from django.db.models.functions import TruncDate

from commerce.facts.dating import Dating, Period
from commerce.models import Correction
from sweeps.toolkit.db import among
from sweeps.toolkit.models import Severity, SweepException

PAGE = 2000


class Place(NamedTuple):
    """Where a row comes in its figure's order."""

    at: datetime
    part: int
    pk: int


class Row(NamedTuple):
    place: Place
    amount: int
    page_id: int
    order: str | None
    ref: str
    provider_ref: str
    note: str


@dataclass(frozen=True)
class Columns:
    """How a model gives a `Row`'s names, and the id for the page called `page`."""

    currency: str = "order__currency"
    page: str = "commerce:order"
    page_id: str = "order"
    order: str = "order__ref"
    ref: str | Value = "ref"
    provider_ref: str | Value = "provider_ref"


@dataclass(frozen=True)
class Part:
    """The rows of one table that count toward a figure."""

    rows: QuerySet[Any]
    amount: Combinable
    dating: Dating
    note: Combinable
    columns: Columns = Columns()
    with_open: Sequence[str] = ()  # Only rows with an open exception of one of these kinds.

    def within(self, workspace_id: int, period: Period | None) -> QuerySet[Any]:
        dated = self.dating.between(period.start, period.end) if period else Q()
        return self.where(Q(dated, self._told(workspace_id), workspace=workspace_id))

    def where(self, condition: Q) -> QuerySet[Any]:
        rows = self.rows.filter(condition).alias(
            row_at=self.dating.moment,
            row_amount=ExpressionWrapper(self.amount, BigIntegerField()),
            row_currency=F(self.columns.currency),
        )
        found: QuerySet[Any] = rows.exclude(row_amount=0)
        return found

    def read(self, rows: QuerySet[Any], number: int) -> list[Row]:
        """`number` is this part's place in its figure."""
        names = self.columns
        shown = (names.page_id, names.order, names.ref, names.provider_ref, self.note)
        values = rows.values_list(F("row_at"), F("pk"), F("row_amount"), *shown)
        return [Row(Place(at, number, pk), int(amount), *rest) for at, pk, amount, *rest in values]

    def _told(self, workspace_id: int) -> Q:
        """The ids are read first: given a subquery, PostgreSQL computes the amount of every row."""
        if not self.with_open:
            return Q()
        pressing = SweepException.objects.open().exclude(severity=Severity.INFO)  # Has an index.
        told = pressing.filter(
            workspace=workspace_id,
            kind__in=self.with_open,
            record_type=self.rows.model._meta.label_lower,
        )
        return among("pk", map(int, told.values_list("record_id", flat=True)))


@dataclass
class Total:
    """A figure in one currency."""

    amount: int = 0
    count: int = 0
    by_day: Counter[date] = field(default_factory=Counter)


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    about: str
    sources: Sequence[Part]
    is_flow: bool = True  # Otherwise it is a balance, which has no period.

    @cached_property
    def parts(self) -> Sequence[Part]:
        its_own = Correction.objects.filter(figure=self.name)
        corrections = Part(its_own, F("amount"), Dating("at"), F("note"))
        return [*self.sources, corrections] if self.is_flow else self.sources

    def of_orders(self, order_ids: Sequence[int]) -> dict[tuple[int, int], Row]:
        """A flow's rows of any date, without corrections, by their part and id."""
        return {
            (number, row.place.pk): row
            for number, part in enumerate(self.sources)
            for row in part.read(part.where(among(part.columns.page_id, order_ids)), number)
        }

    def totals(self, workspace_id: int, period: Period) -> defaultdict[str, Total]:
        """By currency."""
        found: defaultdict[str, Total] = defaultdict(Total)
        for rows in self._rows(workspace_id, period):
            groups = rows.values_list(F("row_currency"), TruncDate("row_at", tzinfo=period.zone))
            for currency, day, amount, count in groups.annotate(
                row_sum=Sum("row_amount"), row_count=Count("*")
            ):
                found[currency].amount += int(amount)
                found[currency].count += count
                found[currency].by_day[day] += int(amount)
        return found

    def page(
        self, workspace_id: int, period: Period, currency: str, after: Place | None, size: int
    ) -> list[Row]:
        """The next rows, oldest first."""
        found = []
        for number, rows in enumerate(self._rows(workspace_id, period)):
            part = self.parts[number]
            if after:
                last_pk = after.pk if number == after.part else 0 if number > after.part else 2**62
                rows = rows.filter(part.dating.after(after.at, last_pk))
            listed = rows.filter(row_currency=currency).order_by("row_at", "pk")
            found += part.read(listed[:size], number)
        return sorted(found)[:size]

    def every_row(self, workspace_id: int, period: Period, currency: str) -> Iterator[Row]:
        after = None
        while rows := self.page(workspace_id, period, currency, after, PAGE):
            yield from rows
            after = rows[-1].place

    def _rows(self, workspace_id: int, period: Period) -> list[QuerySet[Any]]:
        return [part.within(workspace_id, period if self.is_flow else None) for part in self.parts]
