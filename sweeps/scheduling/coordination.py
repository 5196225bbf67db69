"""How actions query and prompt a pass. They give its name, because passes import the actions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.db.models import QuerySet

from sweeps.db.sql import Statement, among, compiled, listed, select, update
from sweeps.declare.context import Context
from sweeps.declare.due import Due
from sweeps.declare.passes import pass_named
from sweeps.declare.record_types import RecordType
from sweeps.models import Backoff, Operation, Run, RunLock
from sweeps.models.progress import OperationQuerySet
from sweeps.scheduling import run_requests, standstill
from sweeps.scheduling.settings import CurrentSettings


def prompt(pass_name: str, records: QuerySet[Any], context: Context) -> None:
    """Have a pass take these records now: end their back-off, and request a run of the pass."""
    pass_ = pass_named(pass_name)
    if not (keys := _keys(pass_.record_type, records)):
        return
    _end_backoff(keys=keys, pass_name=pass_name, now=context.now)
    # One retry gets a run of its own, to report its outcome. Many share the pass's next run.
    retried = None if context.in_bulk else context.retrying
    if retried and retried.record_type == pass_.record_type.label:
        workspace_id = retried.workspace_id
        run_requests.file(pass_.sweep, Run.Trigger.RETRY, context, workspace_id, retried, pass_name)
    else:
        run_requests.file_on_commit(pass_, context)


@compiled
def _end_backoff(*, keys: list[str], pass_name: str, now: datetime) -> Statement[int]:
    waiting = Backoff.objects.filter(among("record_id", keys), pass_name=pass_name)
    return update(waiting, next_try_at=now)


def try_once_more(pass_name: str, records: QuerySet[Any], context: Context) -> None:
    """Give the parked records one try in the next run, as something about them has changed."""
    keys = _keys(pass_named(pass_name).record_type, records)
    parked = Backoff.objects.parked().filter(among("record_id", keys), pass_name=pass_name)
    parked.update(next_try_at=context.now)


def is_stopped(pass_name: str) -> bool:
    """Whether the pass is paused, braked or set to observing. A workspace's mode is ignored."""
    return bool(standstill.reason(pass_named(pass_name), CurrentSettings()))


def is_service_down(pass_name: str) -> bool:
    """Whether the pass's service is known to be down for every workspace."""
    return standstill.outage(pass_named(pass_name).service.name).is_everywhere


def next_run(pass_name: str, now: datetime) -> datetime:
    """When the schedule, or cron, should next run the pass. If that is overdue, `now`."""
    sweep = pass_named(pass_name).sweep
    runs = Run.objects.filter(sweep=sweep.name, whole=True, started_at__lte=now).order_by("-id")
    regular = runs.filter(trigger__in=[Run.Trigger.SCHEDULE, Run.Trigger.COMMAND])
    last = regular.values_list("started_at", flat=True).first()
    return max(now, last + CurrentSettings().interval(sweep)) if last else now


def is_catching_up(pass_names: Sequence[str], workspace_id: int, context: Context) -> bool:
    """Whether one of these passes, all of one sweep, is about to do more in the workspace.

    True while the sweep runs, and when a run was missed and the passes have due records.
    """
    settings = CurrentSettings()
    passes = [pass_ for pass_ in map(pass_named, pass_names) if not settings.halt(pass_)]
    if not passes:
        return False
    sweep = passes[0].sweep
    if RunLock.objects.is_held(sweep.name):
        return True
    last_expected = context.now - settings.interval(sweep)
    if Run.objects.filter(sweep=sweep.name, whole=True, finished_at__gte=last_expected).exists():
        return False
    return any(
        pass_.record_type.within(
            pass_.due.records(settings.context(pass_, context.now)), workspace_id
        ).exists()
        for pass_ in passes
    )


def due_records(pass_name: str, now: datetime, *, but_for: Collection[str]) -> QuerySet[Any]:
    """The pass's due records under its current settings, ignoring the conditions in `but_for`."""
    pass_ = pass_named(pass_name)
    return _without(pass_.due, *but_for).records(CurrentSettings().context(pass_, now))


@cache
def _without(due: Due[Any], *names: str) -> Due[Any]:
    return replace(due, when={name: each for name, each in due.when.items() if name not in names})


def grace(pass_name: str, now: datetime) -> timedelta:
    """The pass's grace period under its current settings."""
    pass_ = pass_named(pass_name)
    return pass_.due.grace(CurrentSettings().context(pass_, now))


def calls(pass_name: str, records: QuerySet[Any]) -> OperationQuerySet:
    """The calls that the pass has made about these records, except lookups."""
    keys = _keys(pass_named(pass_name).record_type, records)
    return Operation.objects.filter(among("record_id", keys), pass_name=pass_name)


def _keys(type_: RecordType, records: QuerySet[Any]) -> list[str]:
    if (pks := listed(records)) is None:
        return list(records.values_list(type_.key_sql, flat=True))
    return _listed_keys(type_, pks=pks) if pks else []


@compiled
def _listed_keys(type_: RecordType, *, pks: list[Any]) -> Statement[list[str]]:
    records = type_.model._base_manager.filter(among("pk", pks)).order_by()
    return select(records.values_list(type_.key_sql, flat=True))
