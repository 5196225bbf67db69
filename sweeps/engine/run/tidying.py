"""Clear the back-offs, releases and exceptions of records that stopped being due by other means."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from django.db.models import QuerySet

from sweeps.db import scope
from sweeps.db.retries import read_all_workspaces
from sweeps.db.sql import among
from sweeps.declare.context import Context
from sweeps.engine import census, selection
from sweeps.engine.job import Job
from sweeps.engine.run.survey import Survey
from sweeps.journal import exceptions
from sweeps.models import Backoff, Operation, Release, SweepException

PAGE = 1000
MOST_PARKED = 100_000  # Cleared per run.

Records = list[tuple[int | None, str]]  # The workspace and key of each.


def tidy(job: Job, survey: Survey, *, has_failed: bool = False) -> None:
    """`has_failed` says that this run may have parked a record since its survey."""
    pass_ = job.pass_
    backoffs = Backoff.objects.filter(pass_name=pass_.full_name)
    waiting = backoffs.exclude(next_try_at=None)
    releases = Release.objects.filter(pass_name=pass_.full_name)
    about = {"pass_name": pass_.full_name, "record_type": pass_.record_type.label}
    reported = SweepException.objects.open().filter(**about)

    def clear(records: Iterable[Records], *tables: QuerySet[Any]) -> None:
        for page in records:
            keys_of = defaultdict(list)
            for workspace_id, key in page:
                keys_of[workspace_id].append(key)
            for pk in filter(survey.covers, keys_of):
                job.write(pk, partial(_clear, tables, pk, keys_of[pk]))

    clear(_no_longer_due(job, releases), releases)
    if pass_.kind == "watch":  # Its rule may be too slow to test on every record at once.
        clear(_no_longer_due(job, backoffs.parked()), backoffs)
        clear(_no_longer_due(job, waiting, partial(selection.pending, pass_)), backoffs)
        clear(_no_longer_due(job, reported), reported)
        return
    # Here an exception always has a back-off, and the survey has already tested the parked ones.
    clear(_no_longer_due(job, waiting), backoffs, reported)
    if survey.census.has_stale or has_failed:
        context = job.fresh_context()
        find = partial(census.stale, pass_, pass_.due.records(context), context.now, MOST_PARKED)
        stale = read_all_workspaces(find)
        pages = (stale[start : start + PAGE] for start in range(0, len(stale), PAGE))
        clear(pages, backoffs, reported)


def _no_longer_due(
    job: Job, rows: QuerySet[Any], rule: Callable[[Context], QuerySet[Any]] | None = None
) -> Iterator[Records]:
    """The rows' records that are no longer due in that row's workspace, and have no call."""
    pass_, type_, last = job.pass_, job.pass_.record_type, 0
    calls = Operation.objects.unfinished().filter(pass_name=pass_.full_name).values("record_id")
    while True:
        with scope.all_workspaces():
            following = rows.filter(pk__gt=last).exclude(record_id__in=calls).order_by("pk")
            page = list(following.values_list("pk", "workspace", "record_id")[:PAGE])
            if not page:
                return
            due = (rule or pass_.due.records)(job.fresh_context())
            due = due.filter(type_.by_keys(key for _, _, key in page))
            still_due = set(due.values_list(type_.workspace_sql, type_.key_sql))
        yield [(pk, key) for _, pk, key in page if (pk, key) not in still_due]
        last = page[-1][0]


def _clear(
    tables: Iterable[QuerySet[Any]], workspace_id: int | None, keys: list[str], context: Context
) -> None:
    for table in tables:
        rows = table.filter(among("record_id", keys), workspace=workspace_id)
        if table.model is SweepException:
            exceptions.close(rows, "The record is no longer due.", context)
        else:
            rows.delete()
