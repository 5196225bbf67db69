"""Arrange what the rules say of a record and its parts, with what happens next in front."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any

from django.db.models import QuerySet

from sweeps import coordination
from sweeps.insight import why
from sweeps.views.console import Console


@dataclass(frozen=True)
class Outlook:
    reading: why.Reading
    subject: str  # "it", or the part's name.
    next_try_at: datetime | None
    is_routine: bool  # The pass takes every such record, so that says nothing about this one.


@dataclass(frozen=True)
class Explanation:
    coming: list[Outlook]
    others: list[Outlook]  # The record's own passes, which will not take it as it stands.

    @property
    def lead(self) -> Outlook | None:
        acting = (each for each in self.coming if each.reading.pass_.kind != "watch")
        return next((each for each in acting if not each.is_routine), None)

    @property
    def has_routine(self) -> bool:
        return any(each.is_routine for each in self.coming)


def explain(
    console: Console, record: QuerySet[Any], *parts: QuerySet[Any], routine: Container[str] = ()
) -> Explanation:
    next_run = cache(partial(coordination.next_run, now=console.now))

    def outlook(reading: why.Reading, subject: str) -> Outlook:
        earliest, name = reading.not_before, reading.pass_.full_name
        return Outlook(
            reading, subject, earliest and max(earliest, next_run(name)), name in routine
        )

    own = [outlook(each, "it") for each in why.readings(record, console.now)]
    theirs = [
        outlook(each, f"{each.pass_.record_type.noun} {each.ref}")
        for rows in parts
        for each in why.readings(rows, console.now)
        if each.is_coming
    ]
    coming = [each for each in own if each.reading.is_coming] + theirs
    others = [each for each in own if not each.reading.is_coming]
    return Explanation(sorted(coming, key=_urgency), sorted(others, key=_distance))


def _urgency(outlook: Outlook) -> tuple[object, ...]:
    reading = outlook.reading
    is_stuck = reading.is_due and bool(reading.obstacles)
    due_at = reading.due_at or reading.context.now
    return outlook.is_routine, reading.pass_.kind == "watch", not is_stuck, due_at


def _distance(outlook: Outlook) -> tuple[bool, int]:
    return not outlook.reading.error, sum(
        not holds for holds in outlook.reading.conditions.values()
    )
