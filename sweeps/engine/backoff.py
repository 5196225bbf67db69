"""Store how each try ended, in the caller's transaction.

A record that is not done gets a `Backoff` row. A failure also opens an exception, which closes when
the record succeeds.
"""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from sweeps.db.sql import Statement, among, any_row, compiled, delete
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
NEXT_RUN = timedelta(microseconds=1)  # The shortest delay that the current run does not select.


class StillDue(Exception):
    """The pass reported a record done, but its rule still matches."""


def rows(job: Job, keys: Collection[str]) -> BackoffQuerySet:
    return Backoff.objects.filter(among("record_id", keys), pass_name=job.pass_.full_name)


def conclude(
    job: Job, workspace_id: int | None, refs: dict[str, str], outcome: object, context: Context
) -> Tally:
    """Store what the pass returned for these locked records: `Later`, or None for done."""
    if isinstance(outcome, Later):
        until = max(outcome.until, context.now + NEXT_RUN)
        postpone(job, workspace_id, refs, until, outcome.why, unavailable_since=None)
        rows(job, refs).filter(waiting_since__isnull=True).update(waiting_since=context.now)
        return Tally(waiting=len(refs))

    pass_ = job.pass_
    if claims.any_due(pass_, pass_.record_type.pks(refs), context):
        raise StillDue(
            f"{pass_.name} finished, but the {pass_.record_type.noun} is still due. "
            "A pass must change what its rule tests, or return Later."
        )
    if pass_.audit and pass_.kind != "watch" and not context.events:
        events.record_named(pass_.record_type, workspace_id, refs, pass_.full_name, context)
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
    pass_name = job.pass_.full_name
    Backoff.objects.bulk_create(
        [
            Backoff(workspace_id=workspace_id, pass_name=pass_name, record_id=key, **values)
            for key in keys
        ],
        update_conflicts=True,
        unique_fields=["pass_name", "record_id"],
        update_fields=["workspace", *values],
    )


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
