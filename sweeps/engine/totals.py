"""What a run leaves for monitoring: running totals, and a log line per pass and workspace."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import F

from sweeps.engine.job import Job, Tally
from sweeps.models import PassResult, PassTotal, Run, Workspace

logger = logging.getLogger(__name__)

_AT_WORK = (PassResult.Status.OK, PassResult.Status.FAILED)


def add_up(run: Run, results: Sequence[PassResult]) -> None:
    totals = PassTotal.objects
    totals.bulk_create([PassTotal(each.pass_name) for each in results], ignore_conflicts=True)
    for result in results:
        counts = {name: getattr(result, name) for name in PassTotal.OUTCOMES}
        if more := {name: F(name) + count for name, count in counts.items() if count}:
            totals.filter(pk=result.pass_name).update(**more)
    if run.whole:
        well = [each.pass_name for each in results if each.status in _AT_WORK and not each.crashed]
        totals.filter(pk__in=well).update(succeeded_at=run.finished_at)


def log_tallies(job: Job, tallies: Mapping[int | None, Tally]) -> None:
    for pk, tally in tallies.items() if logger.isEnabledFor(logging.INFO) else ():
        counts = {name: getattr(tally, name) for name in PassTotal.OUTCOMES}
        told = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        logger.info("%s: %s", job.pass_.full_name, told, extra=whereabouts(job, pk) | counts)


def whereabouts(job: Job, workspace_id: int | None) -> dict[str, Any]:
    """The fields that place a log line."""
    slugs = Workspace.objects.values_list("slug", flat=True)
    slug = workspace_id and slugs.filter(pk=workspace_id).first()
    run, pass_ = job.context.run, job.pass_
    return {"run": run and run.pk, "sweep": pass_.sweep.name, "pass": pass_.name, "workspace": slug}
