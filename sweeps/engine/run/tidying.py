"""Clear the back-offs, releases and exceptions of records that stopped being due by other means."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db.models import QuerySet

from sweeps.db import scope
from sweeps.db.sql import among
from sweeps.declare.context import Context
from sweeps.engine.job import Job
from sweeps.engine.run.survey import Survey
from sweeps.journal import exceptions
from sweeps.models import Backoff, Operation, Release, SweepException

PAGE = 1000


def tidy(job: Job, survey: Survey) -> None:
    pass_name = job.pass_.full_name
    under_way = Operation.objects.unfinished().filter(pass_name=pass_name).values("record_id")
    about_records = SweepException.objects.open().filter(record_type=job.pass_.record_type.label)
    for rows in (Backoff.objects.all(), Release.objects.all(), about_records):
        candidates = rows.filter(pass_name=pass_name).exclude(record_id__in=under_way)
        for workspace_id, pks in _no_longer_due(job, candidates):
            if survey.covers(workspace_id):
                job.write(workspace_id, partial(_clear, rows.filter(among("pk", pks))))


def _no_longer_due(job: Job, rows: QuerySet[Any]) -> Iterator[tuple[int | None, list[int]]]:
    """The ids of the rows whose record is no longer due in that row's workspace."""
    type_ = job.pass_.record_type
    last = 0
    while True:
        with scope.all_workspaces():
            following = rows.filter(pk__gt=last).order_by("pk")
            page = list(following.values_list("pk", "workspace", "record_id")[:PAGE])
            if not page:
                return
            due = job.pass_.due.records(job.fresh_context())
            due = due.filter(type_.by_keys(key for _, _, key in page))
            still_due = set(due.values_list(type_.workspace_sql, type_.key_sql))
        by_workspace = defaultdict(list)
        for pk, workspace_id, key in page:
            if (workspace_id, key) not in still_due:
                by_workspace[workspace_id].append(pk)
        yield from by_workspace.items()
        last = page[-1][0]


def _clear(rows: QuerySet[Any], context: Context) -> None:
    if rows.model is SweepException:
        exceptions.close(rows, "The record is no longer due.", context)
    else:
        rows.delete()
