"""Explain why a pass will or will not process a record, using the same rule that selects it."""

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
from sweeps.scheduling import routing, standstill
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe
from sweeps.text.wording import counted, duration

MOST_RECORDS = 50

ObstacleKind: TypeAlias = Literal["paused", "needs_person", "outage", "put_off"]


@dataclass(frozen=True)
class Obstacle:
    kind: ObstacleKind
    words: str  # A clause that can follow "but", such as "the pass is paused".
    is_open_ended: bool = True  # True if nobody can say when the obstacle will end.
    until: datetime | None = None


@dataclass
class Reading:
    """The result of evaluating one pass's rule for one record."""

    pass_: Pass
    context: Context
    key: str = ""
    ref: str = ""
    conditions: dict[str, bool] = field(default_factory=dict)
    at: datetime | None = None  # The rule's `at` for this record, before the grace period.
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
    def will_be_due(self) -> bool:
        """Whether the record is due, or will become due just by waiting."""
        has_a_time = self.pass_.due.at is None or self.due_at is not None
        return not self.error and has_a_time and all(self.conditions.values())

    @property
    def unmet(self) -> set[str]:
        return {name for name, holds in self.conditions.items() if not holds}

    @property
    def is_due(self) -> bool:
        return self.will_be_due and self.time_has_come

    @property
    def not_before(self) -> datetime | None:
        """The earliest next try. None if an obstacle is open-ended, or the record is not coming."""
        if not self.will_be_due or any(each.is_open_ended for each in self.obstacles):
            return None
        times = [self.context.now, self.due_at, self.backoff.next_try_at if self.backoff else None]
        return max(filter(None, [*times, *(each.until for each in self.obstacles)]))


def readings(
    records: QuerySet[Any], now: datetime, only: Container[str] | None = None
) -> list[Reading]:
    """Evaluate each pass's rule for records that share a model and workspace.

    This takes a few queries per pass, however many records. `only` limits it to the named passes.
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
    of_pass = {"pass_name": pass_.full_name}
    brakes = SweepException.objects.open().filter(kind=SweepException.BRAKE_HELD, **of_pass)
    rows = (
        routing.routed(pass_, pass_.due.timed(context))
        .filter(pk__in=records.values("pk"))
        .alias(sweeps_own_key=type_.key_sql)
        .order_by("pk")
        .values_list(
            type_.key_sql,
            type_.ref_sql,
            type_.workspace_sql,
            F("sweeps_connection"),
            routing.is_callable(pass_),
            F(AT),
            ExpressionWrapper(brake.lets_through(pass_, context), BooleanField()),
            *map(type_.holds_for, named.values()),
        )[:MOST_RECORDS]
    )
    stored = Backoff.objects.filter(record_id__in=[row[0] for row in rows], **of_pass)
    backoffs = {each.record_id: each for each in stored}
    braked = set(brakes.values_list("workspace", flat=True))
    outage = standstill.outage(pass_.service.name)

    found = []
    for key, ref, workspace_id, connection_id, is_configured, at, is_released, *truths in rows:
        conditions = dict(zip(named, map(bool, truths), strict=True))
        reading = Reading(pass_, context, key, ref, conditions, at)
        reading.backoff = backoffs.get(key) if reading.will_be_due else None
        is_held = reading.is_due and workspace_id in braked and not is_released
        is_service_down = outage.stops(workspace_id, connection_id)
        reading.obstacles = [
            *_obstacles(pass_, workspace_id, settings, is_configured, is_held, is_service_down),
            *_backoff_obstacles(reading.backoff, is_service_down),
        ]
        found.append(reading)
    return found


def _obstacles(
    pass_: Pass,
    workspace_id: int | None,
    settings: CurrentSettings,
    is_configured: bool,
    is_held: bool,
    is_service_down: bool,
) -> Iterator[Obstacle]:
    if pause := settings.pause(pass_.sweep):
        by = f" by {pause.paused_by}" if pause.paused_by else ""
        why = f" (“{pause.pause_reason}”)" if pause.pause_reason else ""
        words = f"the {pass_.sweep.name} sweep is paused{by}{why}"
        yield Obstacle("paused", words, pause.paused_until is None, pause.paused_until)
    elif not is_configured and settings.halt(pass_) != PassResult.Status.PAUSED:
        yield Obstacle("needs_person", f"{pass_.service.name} is not configured")
    elif halt := settings.halt(pass_):
        yield Obstacle("paused", f"the pass is {halt}")
    if workspace_id in settings.observing:
        yield Obstacle("paused", "its workspace is observing")
    if is_held:
        yield Obstacle(
            "needs_person", "the brake holds it, because abnormally many records are due"
        )
    if is_service_down:
        yield Obstacle("outage", f"{pass_.service.name} is unavailable")


def _backoff_obstacles(backoff: Backoff | None, is_service_down: bool) -> Iterator[Obstacle]:
    if backoff is None:
        return
    failures, why = counted(backoff.failures, "failure"), backoff.why.rstrip(".")
    if backoff.next_try_at is None:
        yield Obstacle("needs_person", f"it is parked after {failures} ({why})")
    elif backoff.failures:
        yield Obstacle("put_off", f"it is backing off after {failures} ({why})", False)
    elif not (is_service_down and backoff.unavailable_since):
        yield Obstacle("put_off", f"it was put off ({why})", False)
