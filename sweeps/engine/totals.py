"""What a run records for monitoring: running totals, and a log line per pass and workspace."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import F

from sweeps.db.sql import Statement, among, compiled, select, update
from sweeps.engine.job import Job, Tally
from sweeps.models import PassResult, PassTotal, Run, Workspace

logger = logging.getLogger(__name__)

_RAN = (PassResult.Status.OK, PassResult.Status.FAILED)


def add_up(run: Run, results: Sequence[PassResult]) -> None:
    known = _known_passes()
    new = [PassTotal(each.pass_name) for each in results if each.pass_name not in known]
    PassTotal.objects.bulk_create(new, ignore_conflicts=True)
    for result in results:
        counts = {name: getattr(result, name) for name in PassTotal.OUTCOMES}
        if any(counts.values()):
            _increment(pass_name=result.pass_name, **counts)
    if run.whole:
        succeeded = [
            each.pass_name for each in results if each.status in _RAN and not each.pass_failed
        ]
        _note_success(pass_names=succeeded, at=run.finished_at)


@compiled
def _known_passes() -> Statement[list[str]]:
    return select(PassTotal.objects.values_list("pk", flat=True))


@compiled
def _increment(*, pass_name: str, **counts: int) -> Statement[int]:
    increments = {name: F(name) + count for name, count in counts.items()}
    return update(PassTotal.objects.filter(pk=pass_name), **increments)


@compiled
def _note_success(*, pass_names: list[str], at: datetime | None) -> Statement[int]:
    return update(PassTotal.objects.filter(among("pk", pass_names)), succeeded_at=at)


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
