"""Query generations, of which some have lost their worker, or outlived their retention."""

from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from benchmarks.frame.seeding import NOW, YESTERDAY, Backlog, Sql, after, fill, fill_workspaces
from benchmarks.workloads.contest import State, Workload, audit, events_of
from queries.models import Generation
from queries.passes import MARGIN, RETENTION, WORKER_DEADLINE
from sweeps.db.sql import among


def _fill(backlog: Backlog, **values: Any) -> None:
    home, ref = fill_workspaces(backlog.workspaces), Sql("'query-' || i")
    request = "Orders of the last quarter by region, with their refunds. " * 3
    fill(Generation, backlog.records, workspace=home, ref=ref, request=request, **values)


def seed_abandoned(backlog: Backlog) -> None:
    created_at = after(YESTERDAY, f"i * 3000 / {backlog.records}")
    _fill(backlog, status=backlog.either("'working'", "'succeeded'"), created_at=created_at)


def seed_old(backlog: Backlog) -> None:
    _fill(backlog, status="succeeded", created_at=backlog.deadline(before=NOW - RETENTION))


def abandoned(now: datetime) -> QuerySet[Generation]:
    working = Generation.objects.filter(status=Generation.Status.WORKING)
    return working.filter(created_at__lte=now - WORKER_DEADLINE - MARGIN).order_by("created_at")


def fail(generation: Generation, now: datetime) -> None:
    generation.status, generation.abandoned = Generation.Status.FAILED, True
    generation.finished_at = now
    generation.save(update_fields=["status", "abandoned", "finished_at"])
    audit(generation, "generation.abandoned", now)


def old(now: datetime) -> QuerySet[Generation]:
    return Generation.objects.filter(created_at__lte=now - RETENTION).order_by("created_at")


def delete(generation: Generation, now: datetime) -> None:
    audit(generation, "generation.deleted", now)
    generation.delete()


def state(pks: list[int]) -> State:
    generations = Generation.objects.filter(among("pk", pks)).annotate(ended=~Q(finished_at=None))
    return {
        "generations": generations.values_list("pk", "status", "abandoned", "ended"),
        "events": events_of(Generation, pks),
    }


FAILING = Workload("queries.fail_abandoned_generations", abandoned, fail, state)
DELETING = Workload("queries.delete_old_generations", old, delete, state)
