"""Store the breakers, and keep an exception open for a service or a lane that is down.

While a whole service is down, its lanes get no exceptions of their own.
"""

from collections.abc import Callable
from functools import partial

from sweeps.db.retries import read_all_workspaces
from sweeps.declare.context import Context
from sweeps.declare.passes import all_passes
from sweeps.engine.breaker import Breakers
from sweeps.engine.job import Job, LaneId
from sweeps.journal import exceptions
from sweeps.models import Backoff, Breaker, LaneBreaker, SweepException
from sweeps.outcomes import Unavailable

ANSWERED = "The service answered again."
NOTHING_WAITS = "No record is waiting for the service any more."


def save(job: Job, breakers: Breakers, may_write: Callable[[int | None], bool]) -> None:
    breakers.conclude(job)
    if breakers.lanes or breakers.whole.strikes or breakers.whole.is_open:
        _forget_where_nothing_waits(job, breakers, may_write)
    for lane in breakers.lanes:
        if lane in breakers.changed and may_write(lane.workspace_id):
            job.write(lane.workspace_id, partial(_save_lane, breakers, lane))
    if None in breakers.changed:
        job.write(None, partial(_save_whole, breakers))
    breakers.changed.clear()
    breakers.errors.clear()


def _forget_where_nothing_waits(
    job: Job, breakers: Breakers, may_write: Callable[[int | None], bool]
) -> None:
    service = breakers.service
    passes = [each.full_name for each in all_passes() if each.service.name == service]
    waiting = Backoff.objects.unserved().filter(pass_name__in=passes)
    wanted = read_all_workspaces(
        lambda: set(waiting.values_list("workspace", flat=True).distinct())
    )
    for lane in [*breakers.lanes]:
        if lane.workspace_id not in wanted and may_write(lane.workspace_id):
            why = ANSWERED if lane in breakers.served else NOTHING_WAITS
            job.write(lane.workspace_id, partial(_forget_lane, service, lane, why))
            del breakers.lanes[lane]
    if not wanted:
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


def reset(service: str, workspace_id: int | None, resolution: str, context: Context) -> None:
    """Close the breakers behind an exception: a workspace's, or with None, the whole service's."""
    closed = {"is_open": False, "strikes": 0, "closed_at": context.now}
    if workspace_id is None:
        Breaker.objects.filter(pk=service).exclude(is_open=False, strikes=0).update(**closed)
    lanes = LaneBreaker.objects.filter(service=service, workspace=workspace_id)
    lanes.update(**closed, fails_alone=False)
    _close_exception(service, workspace_id, resolution, context)


def _forget_lane(service: str, lane: LaneId, resolution: str, context: Context) -> None:
    LaneBreaker.objects.filter(key=LaneBreaker.of(service, *lane).key).delete()
    _close_exception(service, lane.workspace_id, resolution, context)


def _report(service: str, workspace_id: int | None, error: Unavailable, context: Context) -> None:
    exceptions.report_error(_subject(service, workspace_id), error, context, ref=service)


def _close_exception(service: str, workspace_id: int | None, why: str, context: Context) -> None:
    # Records in no workspace have a lane too, which shares its exception with the whole service.
    if workspace_id is None and (
        Breaker.objects.filter(pk=service, is_open=True).exists()
        or LaneBreaker.objects.filter(service=service, workspace=None, is_open=True).exists()
    ):
        return
    exceptions.close(_subject(service, workspace_id).open_exceptions(), why, context)


def _subject(service: str, workspace_id: int | None) -> exceptions.Subject:
    return exceptions.Subject(SweepException.SERVICE_UNAVAILABLE, workspace_id, record_id=service)
