"""Store how each try ended, in the caller's transaction.

A record that is not done gets a `Backoff` row. A failure also opens an exception, which closes when
the record succeeds.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.db.models import QuerySet

from sweeps.db.sql import Statement, among, any_row, compiled, delete, insert_rows
from sweeps.declare.context import Context
from sweeps.engine import claims
from sweeps.engine.job import Job, Tally
from sweeps.engine.totals import log_fields
from sweeps.journal import events, exceptions
from sweeps.models import Backoff, Release, SweepException
from sweeps.models.progress import BackoffQuerySet
from sweeps.outcomes import GiveUp, Later, Unavailable
from sweeps.text.errors import describe
from sweeps.text.escaping import storable

logger = logging.getLogger(__name__)

FIRST_DELAY = timedelta(minutes=1)
LONGEST_DELAY = timedelta(hours=1)
BLAME_AFTER = timedelta(hours=1)
JITTER = 0.2  # The most that is taken off a wait for a service, as a share of that wait.
NEXT_RUN = timedelta(microseconds=1)  # The shortest delay that the current run does not select.


class StillDue(Exception):
    """The pass reported a record done, but its rule still matches."""


def rows(job: Job, keys: Collection[str]) -> BackoffQuerySet:
    return Backoff.objects.filter(among("record_id", keys), pass_name=job.pass_.full_name)


def put_off(
    job: Job, workspace_id: int | None, outcomes: Mapping[str, Later], context: Context
) -> Tally:
    soonest = context.now + NEXT_RUN
    waits = [(key, max(each.until, soonest), storable(each.why)) for key, each in outcomes.items()]
    store(job, workspace_id, ["next_try_at", "why"], waits, unavailable_since=None)
    rows(job, outcomes).filter(waiting_since__isnull=True).update(waiting_since=context.now)
    return Tally(waiting=len(outcomes))


def finish(
    job: Job,
    workspace_id: int | None,
    refs: dict[str, str],
    unaudited: dict[str, str],
    context: Context,
) -> Tally:
    """These locked records are done. `unaudited` are those that the pass wrote no event for."""
    pass_ = job.pass_
    if claims.any_due(pass_, pass_.record_type.pks(refs), context):
        raise StillDue(
            f"{pass_.name} finished, but the {pass_.record_type.noun} is still due. "
            "A pass must change what its rule tests, or return Later."
        )
    if pass_.audit and pass_.kind != "watch" and unaudited:
        events.record_named(pass_.record_type, workspace_id, unaudited, pass_.full_name, context)
    wanted: dict[str, Any] = {"pass_name": pass_.full_name, "keys": list(refs)}
    if _delete_rows(Backoff, **wanted) and _have_failed(**wanted):
        _close_failures(job, refs, context)
    has_brake = context.settings.brake_floor is not None
    return Tally(done=len(refs), released=_delete_rows(Release, **wanted) if has_brake else 0)


@compiled
def _delete_rows(
    model: type[Backoff | Release], *, pass_name: str, keys: list[str]
) -> Statement[int]:
    return delete(model.objects.filter(among("record_id", keys), pass_name=pass_name))


def postpone(
    job: Job,
    workspace_id: int | None,
    keys: Collection[str],
    until: datetime | None,
    why: str,
    **more: Any,
) -> None:
    """Set when these records are next tried. An `until` of None parks them."""
    values = {"next_try_at": until, "why": storable(why), **more}
    store(job, workspace_id, [], [(key,) for key in keys], **values)


def store(
    job: Job, workspace_id: int | None, varying: list[str], values: Sequence[Any], **same: Any
) -> None:
    """Create or update back-offs. Each of `values` is a record's key and its `varying` fields."""
    same |= {"workspace": workspace_id, "pass_name": job.pass_.full_name}
    insert_rows(Backoff, ["record_id", *varying], values, unique=["pass_name", "record_id"], **same)


def wait_for_service(
    job: Job,
    workspace_id: int | None,
    keys: list[str],
    error: Unavailable,
    earlier: Mapping[str, Backoff],
    is_down: bool,
    context: Context,
) -> set[str]:
    """Make the records wait at no cost in attempts. Return those that should spend one after all.

    Those have failed for `BLAME_AFTER` though their lane is not down. Until then, such a record
    waits for a quarter of the time that it has been failing, less jitter. No record waits for less
    time than the service asked.
    """
    pass_, now, waits, blamed = job.pass_, context.now, [], set()
    if pass_.has_lane_per_parent:
        claims.lock(pass_, workspace_id, keys, skip_locked=False)
    for key in keys:
        row = earlier.get(key) or Backoff(unavailable_since=now)
        failing_for = now - row.alone_since if row.alone_since and not is_down else timedelta(0)
        delay = min(failing_for // (4 * FIRST_DELAY) * FIRST_DELAY, LONGEST_DELAY)
        delay = _jittered(delay, f"{pass_.full_name} {key}")
        if pass_.has_lane_per_parent:
            for record in job.records(workspace_id, [key]):
                pass_.body().note_unavailable(record, error, row.unavailable_since, context)
        elif failing_for >= BLAME_AFTER:
            blamed.add(key)
        else:
            delay = min(delay, BLAME_AFTER - failing_for)
        until = now + max(delay, error.retry_after or NEXT_RUN, NEXT_RUN)
        waits.append(
            (key, until, storable(describe(error)), row.unavailable_since, row.alone_since)
        )
    store(job, workspace_id, ["next_try_at", "why", "unavailable_since", "alone_since"], waits)
    return blamed


def _jittered(delay: timedelta, record: str) -> timedelta:
    """Spread out records that failed together. A repeated transaction gets the same result."""
    return delay * (1 - JITTER * Random(f"{record} {delay}").random())


def fail(job: Job, workspace_id: int | None, key: str, error: Exception, context: Context) -> bool:
    """Spend one of the record's attempts. True if this failure has just parked the record."""
    before = rows(job, [key]).first()
    failures = before.failures + 1 if before else 1
    parked = isinstance(error, GiveUp) or failures >= context.settings.attempts
    delay = min(FIRST_DELAY * 2 ** min(failures - 1, 10), LONGEST_DELAY)
    until = None if parked else context.now + delay
    why = describe(error)
    cleared = {"waiting_since": None}
    if not isinstance(error, Unavailable):
        cleared["unavailable_since"] = None
    postpone(job, workspace_id, [key], until, why, failures=failures, **cleared)
    ref = claims.refs(job.pass_, job.pass_.record_type.pks([key])).get(key, key)
    subject = job.subject(SweepException.RECORD_FAILED, workspace_id, key)
    exceptions.report_error(subject, error, context, ref=ref)
    logger.warning(
        "%s failed for %r: %s", job.pass_.full_name, ref, why, extra=log_fields(job, workspace_id)
    )
    return parked and not (before and before.next_try_at is None)


def _failures(pass_name: str, keys: Collection[str]) -> QuerySet[SweepException]:
    return SweepException.objects.open().filter(
        among("record_id", keys), kind=SweepException.RECORD_FAILED, pass_name=pass_name
    )


@compiled
def _have_failed(*, pass_name: str, keys: list[str]) -> Statement[bool]:
    return any_row(_failures(pass_name, keys))


def _close_failures(job: Job, keys: Collection[str], context: Context) -> None:
    failures = _failures(job.pass_.full_name, keys)
    for exception in failures:
        exceptions.add_attempt(exception, context, succeeded=True)
    exceptions.close(failures, "Repaired.", context)
