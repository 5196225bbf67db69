"""Read which records a pass should take. Nothing here writes or locks."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db import connection
from django.db.models import Count, F, Min, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from sweeps.db.sql import Statement, compiled, probed, select
from sweeps.declare.context import Context
from sweeps.declare.due import AT, Variant
from sweeps.declare.passes import Pass
from sweeps.models import SweepException


@dataclass(frozen=True)
class Backlog:
    count: int
    first: str | None  # The earliest value of the rule's `at`, as the database writes it.

    def __add__(self, other: "Backlog") -> "Backlog":
        dated = [each for each in (self, other) if each.oldest]
        older = min(dated, key=attrgetter("oldest"), default=self)
        return Backlog(self.count + other.count, older.first)

    @cached_property
    def oldest(self) -> date | None:
        return _parse_time(self.first)


def pending(pass_: Pass, context: Context) -> QuerySet[Any]:
    """The due records. For a watch, those that have no exception yet."""
    return unreported(pass_, pass_.due.records(context))


def unreported(pass_: Pass, due: QuerySet[Any]) -> QuerySet[Any]:
    due = due.alias(sweeps_own_key=pass_.record_type.key_sql)
    if pass_.kind != "watch":
        return due
    reported = SweepException.objects.open_by_record().filter(kind=pass_.exception_kind)
    return due.filter(~has(pass_, reported))


def has(pass_: Pass, rows: QuerySet[Any]) -> Q:
    """A filter for `pending`, matching the records that have one of `rows` for this pass."""
    return probed(rows.filter(pass_name=pass_.full_name, record_id=OuterRef("sweeps_own_key")))


def backlogs(pass_: Pass, records: QuerySet[Any]) -> dict[int | None, Backlog]:
    """Count due records per workspace, in one query."""
    return _as_backlogs(_counted(pass_, records))


def whole_backlogs(pass_: Pass, context: Context) -> dict[int | None, Backlog]:
    """The `backlogs` of all `pending` records, by a cached statement if the rule allows it."""
    if not (due := pass_.due).is_fully_cacheable:
        return backlogs(pass_, pending(pass_, context))
    return _as_backlogs(_count_pending(pass_, due.variant(context), **due.times(context)))


@compiled
def _count_pending(pass_: Pass, variant: Variant, **times: datetime) -> Statement[list[Any]]:
    return select(_counted(pass_, unreported(pass_, pass_.due.cacheable(variant, **times))))


def _counted(pass_: Pass, records: QuerySet[Any]) -> QuerySet[Any, Any]:
    workspace_ids = records.values(sweeps_workspace_id=pass_.record_type.workspace_sql)
    rows: QuerySet[Any, Any] = workspace_ids.annotate(
        sweeps_count=Count("*"), sweeps_oldest=Cast(Min(F(AT)), TextField())
    )
    return rows.values_list("sweeps_workspace_id", "sweeps_count", "sweeps_oldest")


def _as_backlogs(rows: Iterable[Any]) -> dict[int | None, Backlog]:
    return {pk: Backlog(count, oldest) for pk, count, oldest in rows if count}


def _parse_time(text: str | None) -> date | None:
    """Parse a time. It is fetched as text, as a value like `-infinity` would fail the query."""
    with suppress(ValueError):
        return date.fromisoformat(text or "")
    with suppress(ValueError):
        moment = datetime.fromisoformat(text or "")
        return moment if moment.tzinfo else moment.replace(tzinfo=connection.timezone)
    return None


def oldest_first(pass_: Pass, records: QuerySet[Any]) -> QuerySet[Any]:
    return records.order_by("pk") if pass_.due.at is None else records.order_by(AT, "pk")
