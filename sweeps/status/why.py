"""Explain why a pass will or will not process a record, using the same rule that selects it."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal, TypeAlias

from django.db.models import F, QuerySet

from sweeps.db import scope
from sweeps.db.sql import Statement, among, compiled, select
from sweeps.declare.context import Context
from sweeps.declare.due import AT, Variant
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
    chosen = records.model._default_manager.filter(pk__in=records.values("pk")).order_by("pk")
    if not (pks := list(chosen.values_list("pk", flat=True)[:MOST_RECORDS])):
        return []
    settings, outage, found = CurrentSettings(), cache(standstill.outage), []
    for pass_ in all_passes():
        if pass_.due.model is records.model and (only is None or pass_.full_name in only):
            context = settings.context(pass_, now)
            try:
                with scope.savepoint():
                    found += _read(pass_, context, pks, settings, outage(pass_.service.name))
            except Exception as error:  # noqa: BLE001  One broken rule must not hide the others.
                found.append(Reading(pass_, context, error=describe(error)))
    return found


def _read(
    pass_: Pass,
    context: Context,
    pks: list[Any],
    settings: CurrentSettings,
    outage: standstill.Outage,
) -> list[Reading]:
    due = pass_.due
    if due.is_fully_cacheable:
        rows = _cached_rows(pass_, due.variant(context), pks=pks, now=context.now)
    else:
        rows = list(_rows(pass_, due.grace(context), due.conditions(context), pks))
    found, workspace_ids = [], {row[0]: row[2] for row in rows}
    connection_ids = {row[0]: row[3] for row in rows}
    for key, ref, _, _, at, *truths in rows:
        conditions = dict(zip(due.when, map(bool, truths), strict=True))
        found.append(Reading(pass_, context, key, ref, conditions, at))

    backoffs = _backoffs(pass_, [each.key for each in found if each.will_be_due])
    held = _held(
        pass_, context, {each.key: workspace_ids[each.key] for each in found if each.is_due}
    )
    for reading in found:
        workspace_id, connection_id = workspace_ids[reading.key], connection_ids[reading.key]
        is_service_down = outage.stops(workspace_id, connection_id)
        reading.backoff = backoffs.get(reading.key)
        reading.obstacles = [
            *_obstacles(
                pass_, workspace_id, connection_id, settings, reading.key in held, is_service_down
            ),
            *_backoff_obstacles(reading.backoff, is_service_down),
        ]
    return found


def _rows(
    pass_: Pass, grace: timedelta, conditions: Mapping[str, Any], pks: list[Any]
) -> QuerySet[Any, Any]:
    type_ = pass_.record_type
    truths = map(type_.holds_for, conditions.values())
    records = pass_.due.timed_with(grace).filter(among("pk", pks)).order_by("pk")
    names = (type_.key_sql, type_.ref_sql, type_.workspace_sql, F("sweeps_connection"))
    return routing.routed(pass_, records).values_list(*names, F(AT), *truths)


@compiled
def _cached_rows(
    pass_: Pass, variant: Variant, *, pks: list[Any], now: datetime
) -> Statement[list[Any]]:
    conditions = {**pass_.due.when, **pass_.due.conditions_as_of(now)}
    return select(_rows(pass_, variant.grace, conditions, pks))


def _backoffs(pass_: Pass, keys: list[str]) -> dict[str, Backoff]:
    if not keys:
        return {}
    stored = Backoff.objects.filter(pass_name=pass_.full_name, record_id__in=keys)
    return {each.record_id: each for each in stored}


def _held(pass_: Pass, context: Context, due: Mapping[str, int | None]) -> set[str]:
    """The keys that the brake holds. `due` maps the keys of due records to their workspaces."""
    if not due:
        return set()
    brakes = SweepException.objects.open().filter(
        kind=SweepException.BRAKE_HELD, pass_name=pass_.full_name
    )
    braked = set(brakes.values_list("workspace", flat=True))
    if not (keys := {key for key, workspace_id in due.items() if workspace_id in braked}):
        return set()
    type_ = pass_.record_type
    records = pass_.due.timed(context).filter(type_.by_keys(keys))
    released = records.alias(sweeps_own_key=type_.key_sql).filter(
        brake.lets_through(pass_, context)
    )
    return keys.difference(released.values_list(type_.key_sql, flat=True))


def _obstacles(
    pass_: Pass,
    workspace_id: int | None,
    connection_id: int | None,
    settings: CurrentSettings,
    is_held: bool,
    is_service_down: bool,
) -> Iterator[Obstacle]:
    if pause := settings.pause(pass_.sweep):
        by = f" by {pause.paused_by}" if pause.paused_by else ""
        why = f" (“{pause.pause_reason}”)" if pause.pause_reason else ""
        words = f"the {pass_.sweep.name} sweep is paused{by}{why}"
        yield Obstacle("paused", words, pause.paused_until is None, pause.paused_until)
    elif (halt := settings.halt(pass_)) == PassResult.Status.PAUSED:
        yield Obstacle("paused", "the pass is paused")
    elif not settings.can_call(pass_.service, connection_id):
        yield Obstacle("needs_person", f"{pass_.service.name} is not configured")
    elif halt:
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
