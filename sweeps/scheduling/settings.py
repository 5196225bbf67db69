"""The settings of sweeps and passes: defaults from code, with Django admin's overrides applied."""

import time
from dataclasses import fields, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, Q
from django.utils import timezone

from sweeps.db.retries import read_all_workspaces
from sweeps.db.sql import Statement, compiled, select
from sweeps.declare.context import Context, Settings
from sweeps.declare.passes import Pass, Sweep, all_passes, catalog
from sweeps.declare.services import Service
from sweeps.models import Connection, PassResult, PassSetting, Schedule, Workspace

SHORTEST_STRANDED_AFTER = timedelta(minutes=10)
FRESH_SECONDS = 0.5

_UNSCHEDULED, _UNTUNED = Schedule(), PassSetting()  # What a missing row stands for.


class CurrentSettings:
    """The overrides as they stood when this object was made. Pauses are judged as of `at`."""

    def __init__(self, at: datetime | None = None) -> None:
        self._schedules = {each.pk: each for each in _every(Schedule)}
        self._settings = {each.pk: each for each in _every(PassSetting)}
        self._read_at, self._now = time.monotonic(), at or timezone.now()

    def refreshed(self) -> "CurrentSettings":
        """Reread stale settings, so that a long run soon notices a pause or observing."""
        return self if time.monotonic() - self._read_at < FRESH_SECONDS else CurrentSettings()

    @cached_property
    def observing(self) -> frozenset[int]:
        return frozenset(_observing())

    @cached_property
    def all_observing(self) -> bool:
        return set(Workspace.objects.order_by().values_list("observing").distinct()) == {(True,)}

    @cached_property
    def _connected(self) -> set[tuple[str, bool]]:
        return set(read_all_workspaces(_connected))

    def has_connections(self, service: Service) -> bool:
        """Whether some workspace has, or had, a connection of its own."""
        return service.has_connections and any(name == service.name for name, _ in self._connected)

    def is_configured(self, service: Service) -> bool:
        """Whether at least one of its connections can be called."""
        return service.configured() or (
            service.has_connections and (service.name, True) in self._connected
        )

    @cached_property
    def _erased(self) -> set[int]:
        erased = Connection.objects.filter(credentials__isnull=True).values_list("pk", flat=True)
        return read_all_workspaces(lambda: set(erased))

    def can_call(self, service: Service, connection_id: int | None) -> bool:
        if connection_id is None:
            return service.configured()
        return not (service.skips_erased and connection_id in self._erased)

    def is_partly_configured(self, service: Service) -> bool:
        """Whether some of its connections can be called, and others cannot."""
        if not (self.has_connections(service) and self.is_configured(service)):
            return False
        has_erased = (service.name, False) in self._connected
        return not service.configured() or (service.skips_erased and has_erased)

    def pause(self, sweep: Sweep) -> Schedule | None:
        schedule = self._schedules.get(sweep.name)
        return schedule if schedule and schedule.is_paused(self._now) else None

    def enabled(self, sweep: Sweep) -> bool:
        return self.pause(sweep) is None

    def interval(self, sweep: Sweep) -> timedelta:
        minutes = self._schedules.get(sweep.name, _UNSCHEDULED).minutes
        return timedelta(minutes=minutes) if minutes else sweep.every

    def restarted_at(self, sweep: Sweep) -> datetime | None:
        """When a pause last ended, or the interval changed."""
        schedule: Schedule = self._schedules.get(sweep.name, _UNSCHEDULED)
        return schedule.restarted_at if schedule.enabled else schedule.paused_until

    def halt(self, pass_: Pass) -> PassResult.Status | None:
        """The status that stops the pass from changing anything, or None if it may act."""
        mode = self._settings.get(pass_.full_name, _UNTUNED).mode
        if mode == PassSetting.Mode.PAUSED or not self.enabled(pass_.sweep):
            return PassResult.Status.PAUSED
        if not self.is_configured(pass_.service):
            return PassResult.Status.UNCONFIGURED
        if mode == PassSetting.Mode.OBSERVING:
            return PassResult.Status.OBSERVING
        return None

    def context(self, pass_: Pass, now: datetime, **details: Any) -> Context:
        setting = self._settings.get(pass_.full_name, _UNTUNED)
        stored = {field.name: getattr(setting, field.name) for field in fields(Settings)}
        effective = replace(pass_.defaults, **{k: v for k, v in stored.items() if v is not None})
        if effective.stranded_after is None:
            allowed = max(3 * self.interval(pass_.sweep), SHORTEST_STRANDED_AFTER)
            effective = replace(effective, stranded_after=allowed)
        return Context(now, settings=effective, **details)


@compiled
def _every(model: type[Schedule | PassSetting]) -> Statement[list[Any]]:
    return select(model.objects.order_by())


@compiled
def _observing() -> Statement[list[int]]:
    return select(Workspace.objects.filter(observing=True).order_by().values_list("pk", flat=True))


@compiled
def _connected() -> Statement[list[tuple[str, bool]]]:
    """The services that have connections, and whether those can be called."""
    is_usable = ExpressionWrapper(Q(credentials__isnull=False), BooleanField())
    return select(Connection.objects.values_list("service", is_usable).distinct())


def seed() -> None:
    """Give every declared sweep and pass a row to edit in Django admin."""
    schedules = [Schedule(sweep=sweep.name) for sweep in catalog]
    settings = [PassSetting(name=pass_.full_name) for pass_ in all_passes()]
    Schedule.objects.bulk_create(schedules, ignore_conflicts=True)
    PassSetting.objects.bulk_create(settings, ignore_conflicts=True)
