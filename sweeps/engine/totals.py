"""What a run records for monitoring: running totals, and a log line per pass and workspace."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import F

from sweeps.engine.job import Job, Tally
from sweeps.models import PassResult, PassTotal, Run, Workspace

logger = logging.getLogger(__name__)

_RAN = (PassResult.Status.OK, PassResult.Status.FAILED)


def add_up(run: Run, results: Sequence[PassResult]) -> None:
    totals = PassTotal.objects
    totals.bulk_create([PassTotal(each.pass_name) for each in results], ignore_conflicts=True)
    for result in results:
        counts = {name: getattr(result, name) for name in PassTotal.OUTCOMES}
        if increments := {name: F(name) + count for name, count in counts.items() if count}:
            totals.filter(pk=result.pass_name).update(**increments)
    if run.whole:
        succeeded = [
            each.pass_name for each in results if each.status in _RAN and not each.pass_failed
        ]
        totals.filter(pk__in=succeeded).update(succeeded_at=run.finished_at)


def log_tallies(job: Job, tallies: Mapping[int | None, Tally]) -> None:
    if not logger.isEnabledFor(logging.INFO):
        return
    for pk, tally in tallies.items():
        counts = {name: getattr(tally, name) for name in PassTotal.OUTCOMES}
        summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        logger.info("%s: %s", job.pass_.full_name, summary, extra=log_fields(job, pk) | counts)


def log_fields(job: Job, workspace_id: int | None) -> dict[str, Any]:
    """The `extra` fields that say which run, pass and workspace a log line is about."""
    slugs = Workspace.objects.values_list("slug", flat=True)
    slug = workspace_id and slugs.filter(pk=workspace_id).first()
    run, pass_ = job.context.run, job.pass_
    return {"run": run and run.pk, "sweep": pass_.sweep.name, "pass": pass_.name, "workspace": slug}
