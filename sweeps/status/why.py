"""Why a record is, or is not, about to be swept. It is read from the very rules that select."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias

from django.db.models import BooleanField, ExpressionWrapper, F, QuerySet

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass, all_passes
from sweeps.engine import brake
from sweeps.models import Backoff, PassResult, SweepException
from sweeps.scheduling import standstill
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe
from sweeps.text.wording import counted, duration

MOST_RECORDS = 50

ObstacleKind: TypeAlias = Literal["paused", "needs_person", "outage", "put_off"]


@dataclass(frozen=True)
class Obstacle:
    kind: ObstacleKind
    words: str  # They follow "but".
    is_open_ended: bool = True  # So that nobody can say when the record will be tried.
    until: datetime | None = None


@dataclass
class Reading:
    """One pass's rule, held against one record."""

    pass_: Pass
    context: Context
    key: str = ""
    ref: str = ""
    conditions: dict[str, bool] = field(default_factory=dict)
    at: datetime | None = None  # The rule's own time, before its grace period.
    backoff: Backoff | None = None
    obstacles: list[Obstacle] = field(default_factory=list)
    error: str = ""

    @property
    def due_at(self) -> datetime | None:
        return self.pass_.due.since(self.at, self.context)

    @property
    def grace(self) -> str:
        length = self.pass_.due.grace(self.context)
        return duration(length) if length else ""

    @property
    def time_has_come(self) -> bool:
        return self.pass_.due.at is None or bool(self.due_at and self.due_at <= self.context.now)

    @property
    def is_coming(self) -> bool:
        """It is due, or lacks only time."""
        has_a_time = self.pass_.due.at is None or self.due_at is not None
        return not self.error and has_a_time and all(self.conditions.values())

    @property
    def unmet(self) -> set[str]:
        return {name for name, holds in self.conditions.items() if not holds}

    @property
    def is_due(self) -> bool:
        return self.is_coming and self.time_has_come

    @property
    def not_before(self) -> datetime | None:
        """The earliest that it can be tried. None if it waits for a person, or is not coming."""
        if not self.is_coming or any(each.is_open_ended for each in self.obstacles):
            return None
        times = [self.context.now, self.due_at, self.backoff.next_try_at if self.backoff else None]
        return max(filter(None, [*times, *(each.until for each in self.obstacles)]))


def readings(
    records: QuerySet[Any], now: datetime, only: Container[str] | None = None
) -> list[Reading]:
    """For records of one model and workspace, in a few queries per pass however many they are.

    `only` names the passes to read, if not all.
    """
    settings, found = CurrentSettings(), []
    for pass_ in all_passes():
        if pass_.due.model is records.model and (only is None or pass_.full_name in only):
            context = settings.context(pass_, now)
            try:
                with scope.savepoint():
                    found += _read(pass_, context, records, settings)
            except Exception as error:  # noqa: BLE001  One broken rule must not hide the others.
                found.append(Reading(pass_, context, error=describe(error)))
    return found


def _read(
    pass_: Pass, context: Context, records: QuerySet[Any], settings: CurrentSettings
) -> list[Reading]:
    type_, named = pass_.record_type, pass_.due.conditions(context)
    mine = {"pass_name": pass_.full_name}
    brakes = SweepException.objects.open().filter(kind=SweepException.BRAKE_HELD, **mine)
    rows = (
        pass_.due.timed(context)
        .filter(pk__in=records.values("pk"))
        .alias(sweeps_own_key=type_.key_sql)
        .order_by("pk")
        .values_list(
            type_.key_sql,
            type_.ref_sql,
            type_.workspace_sql,
            F(AT),
            ExpressionWrapper(brake.lets_through(pass_, context), BooleanField()),
            *map(type_.holds_for, named.values()),
        )[:MOST_RECORDS]
    )
    waits = Backoff.objects.filter(record_id__in=[row[0] for row in rows], **mine)
    backoffs = {each.record_id: each for each in waits}
    braked = set(brakes.values_list("workspace", flat=True))
    is_cut_off = standstill.is_cut_off(pass_)

    found = []
    for key, ref, workspace_id, at, is_released, *truths in rows:
        conditions = dict(zip(named, map(bool, truths), strict=True))
        reading = Reading(pass_, context, key, ref, conditions, at)
        reading.backoff = backoffs.get(key) if reading.is_coming else None
        is_held = reading.is_due and workspace_id in braked and not is_released
        reading.obstacles = list(_obstacles(reading, workspace_id, settings, is_held, is_cut_off))
        found.append(reading)
    return found


def _obstacles(
    reading: Reading,
    workspace_id: int | None,
    settings: CurrentSettings,
    is_held: bool,
    is_cut_off: bool,
) -> Iterator[Obstacle]:
    pass_, wait = reading.pass_, reading.backoff
    if pause := settings.pause(pass_.sweep):
        by = f" by {pause.paused_by}" if pause.paused_by else ""
        why = f" (“{pause.pause_reason}”)" if pause.pause_reason else ""
        end = pause.paused_until
        yield Obstacle(
            "paused", f"the {pass_.sweep.name} sweep is paused{by}{why}", end is None, end
        )
    elif (halt := settings.halt(pass_)) == PassResult.Status.UNCONFIGURED:
        yield Obstacle("needs_person", f"{pass_.service.name} is not configured")
    elif halt:
        yield Obstacle("paused", f"the pass is {halt}")
    if workspace_id in settings.observing:
        yield Obstacle("paused", "its workspace is observing")
    if is_held:
        yield Obstacle("needs_person", "the brake holds it, as abnormally much is due")
    if is_cut_off:
        yield Obstacle("outage", f"{pass_.service.name} is unavailable")
    if wait and wait.next_try_at is None:
        yield Obstacle(
            "needs_person",
            f"it is parked after {counted(wait.failures, 'failure')} ({wait.why.rstrip('.')})",
        )
    elif wait and wait.failures:
        failures = counted(wait.failures, "failure")
        yield Obstacle(
            "put_off", f"it is backing off after {failures} ({wait.why.rstrip('.')})", False
        )
    elif wait and not (is_cut_off and wait.unavailable_since):
        yield Obstacle("put_off", f"it was put off ({wait.why.rstrip('.')})", False)
