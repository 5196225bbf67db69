"""Explain which passes apply to a record and its parts, with the next step first."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from django.db.models import QuerySet

from sweeps.scheduling import coordination
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import why
from sweeps.text.times import LATEST
from sweeps.views.kit.console import Console


@dataclass(frozen=True)
class Outlook:
    """One pass's reading of one record, with the time of the run that should process it."""

    reading: why.Reading
    subject: str  # "it", or the part's name.
    next_try_at: datetime | None
    is_served: bool  # A runner, or something such as cron, runs this pass's sweep.


@dataclass(frozen=True)
class Explanation:
    coming: list[Outlook]  # Passes that are due, or will be with time.
    others: list[Outlook]  # The record's other passes, with the fewest unmet conditions first.

    @property
    def lead(self) -> Outlook | None:
        return next((each for each in self.coming if each.reading.pass_.kind != "watch"), None)


def explain(
    console: Console,
    record: QuerySet[Any],
    *parts: QuerySet[Any],
    only: Container[str] | None = None,
) -> Explanation:
    next_run, settings = cache(partial(coordination.next_run, now=console.now)), CurrentSettings()
    served = {each.sweep for each in console.health if each.is_served}

    def outlook(reading: why.Reading, subject: str) -> Outlook:
        pass_, at = reading.pass_, reading.not_before
        if at and (run := next_run(pass_.full_name)) > console.now:  # Else it is overdue.
            at = _first_run_from(at, run, settings.interval(pass_.sweep))
        return Outlook(reading, subject, at, pass_.sweep in served)

    own = [outlook(each, "it") for each in why.readings(record, console.now, only)]
    of_parts = [
        outlook(each, f"{each.pass_.record_type.noun} {each.ref}")
        for rows in parts
        for each in why.readings(rows, console.now)
        if each.will_be_due
    ]
    coming = [each for each in own if each.reading.will_be_due] + of_parts
    others = [each for each in own if not each.reading.will_be_due]
    return Explanation(sorted(coming, key=_urgency), sorted(others, key=_closeness))


def _first_run_from(moment: datetime, next_run: datetime, interval: timedelta) -> datetime:
    if moment <= next_run or LATEST - moment < interval:
        return max(moment, next_run)
    return moment + (next_run - moment) % interval


def _urgency(outlook: Outlook) -> tuple[object, ...]:
    reading = outlook.reading
    is_stuck = reading.is_due and bool(reading.obstacles)
    due_at = reading.due_at or reading.context.now
    return reading.pass_.kind == "watch", not is_stuck, due_at


def _closeness(outlook: Outlook) -> tuple[bool, int]:
    return not outlook.reading.error, len(outlook.reading.unmet)
