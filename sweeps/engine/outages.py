"""Store the breakers, and keep an exception open for a service or a lane that is down.

While a service's default connection is down as a whole, its lanes get no exceptions of their own.
A workspace has one exception per service, however many of its lanes are down.
"""

from collections.abc import Callable
from functools import partial

from sweeps.db.retries import read_all_workspaces
from sweeps.declare.context import Context
from sweeps.declare.passes import all_passes
from sweeps.declare.services import Service
from sweeps.engine.breaker import Breakers, ServiceBreakers
from sweeps.engine.job import Job, LaneId
from sweeps.journal import exceptions
from sweeps.models import Backoff, Breaker, Connection, LaneBreaker, SweepException
from sweeps.outcomes import Unavailable
from sweeps.scheduling import routing
from sweeps.text.errors import describe

ANSWERED = "The service answered again."
NOTHING_WAITS = "No record is waiting for the service any more."


def save(job: Job, every: ServiceBreakers, may_write: Callable[[int | None], bool]) -> None:
    is_failing = any(each.has_failures for each in every)
    waiting = read_all_workspaces(partial(_waiting, every.service)) if is_failing else {}
    for breakers in every:
        breakers.conclude(job)
        _save_latest_call(job, breakers, may_write)
        if breakers.has_failures:
            wanted = waiting.get(breakers.connection_id, set())
            _forget_where_nothing_waits(job, breakers, wanted, may_write)
        for lane in breakers.lanes:
            if lane in breakers.changed and may_write(lane.workspace_id):
                job.write(lane.workspace_id, partial(_save_lane, breakers, lane))
        if None in breakers.changed:
            job.write(None, partial(_save_whole, breakers))
        breakers.changed.clear()
        breakers.errors.clear()


def _waiting(service: Service) -> dict[int | None, set[int | None]]:
    """For each connection, the workspaces in which a record waits for it."""
    found: dict[int | None, set[int | None]] = {}
    for pass_ in all_passes():
        if pass_.service.name == service.name:
            rows = Backoff.objects.unserved().filter(pass_name=pass_.full_name)
            lanes = rows.values_list("workspace", routing.of_backoff(pass_)).distinct()
            for workspace_id, connection_id in lanes:
                found.setdefault(connection_id, set()).add(workspace_id)
    return found


def _save_latest_call(
    job: Job, breakers: Breakers, may_write: Callable[[int | None], bool]
) -> None:
    if breakers.connection_id and breakers.latest_call:
        (lane, at, error), breakers.latest_call = breakers.latest_call, None
        row = Connection.objects.filter(pk=breakers.connection_id)
        if may_write(lane.workspace_id):
            job.write(lane.workspace_id, lambda context: row.update(called_at=at, error=error))


def _forget_where_nothing_waits(
    job: Job,
    breakers: Breakers,
    wanted: set[int | None],
    may_write: Callable[[int | None], bool],
) -> None:
    service = breakers.service
    for lane in [*breakers.lanes]:
        if lane.workspace_id not in wanted and may_write(lane.workspace_id):
            why = ANSWERED if lane in breakers.served else NOTHING_WAITS
            job.write(lane.workspace_id, partial(forget_lane, service, lane, why))
            del breakers.lanes[lane]
    if not wanted and breakers.connection_id is None:
        job.write(
            None, partial(reset, service, None, ANSWERED if breakers.served else NOTHING_WAITS)
        )
        breakers.whole.close(job.now())
        breakers.changed.discard(None)


def _save_lane(breakers: Breakers, lane: LaneId, context: Context) -> None:
    state = breakers.lanes[lane]
    state.store()
    if lane.parent:
        return  # Its pass reports it.
    if not state.is_open:
        _close_exception(breakers.service, lane.workspace_id, ANSWERED, context)
    elif not breakers.whole.is_open and (lane in breakers.errors or state.quiet_until):
        error = breakers.errors.get(lane) or Unavailable(state.why)
        _report(breakers.service, lane.workspace_id, error, context)


def _save_whole(breakers: Breakers, context: Context) -> None:
    breakers.whole.store()
    if not breakers.whole.is_open:
        _close_exception(breakers.service, None, ANSWERED, context)
    elif breakers.errors:
        _report(breakers.service, None, [*breakers.errors.values()][-1], context)


def begin(service: str, workspace_id: int | None, error: Unavailable, context: Context) -> None:
    """Open a workspace's breaker and its exception at once, for a failure that is no record's."""
    lane = LaneBreaker.of(service, workspace_id, "")
    lane.is_open, lane.strikes, lane.failed_at, lane.why = True, 1, context.now, describe(error)
    lane.store()
    _report(service, workspace_id, error, context)


def reset(service: str, workspace_id: int | None, resolution: str, context: Context) -> None:
    """Close the breakers behind an exception: a workspace's, or with None, the whole service's."""
    closed = {"is_open": False, "strikes": 0, "closed_at": context.now}
    if workspace_id is None:
        Breaker.objects.filter(pk=service).exclude(is_open=False, strikes=0).update(**closed)
    lanes = LaneBreaker.objects.filter(service=service, workspace=workspace_id)
    lanes.update(**closed, fails_alone=False)
    _close_exception(service, workspace_id, resolution, context)


def forget_lane(service: str, lane: LaneId, resolution: str, context: Context) -> None:
    LaneBreaker.objects.filter(key=LaneBreaker.of(service, *lane).key).delete()
    _close_exception(service, lane.workspace_id, resolution, context)


def _report(service: str, workspace_id: int | None, error: Unavailable, context: Context) -> None:
    exceptions.report_error(_subject(service, workspace_id), error, context, ref=service)


def _close_exception(service: str, workspace_id: int | None, why: str, context: Context) -> None:
    """Close it, unless another of the breakers behind it is still open."""
    down = {"service": service, "is_open": True}
    if LaneBreaker.objects.filter(**down, workspace=workspace_id, parent="").exists():
        return
    # Records in no workspace have a lane too, which shares its exception with the whole service.
    if workspace_id is None and Breaker.objects.filter(**down).exists():
        return
    exceptions.close(_subject(service, workspace_id).open_exceptions(), why, context)


def _subject(service: str, workspace_id: int | None) -> exceptions.Subject:
    return exceptions.Subject(SweepException.SERVICE_UNAVAILABLE, workspace_id, record_id=service)
