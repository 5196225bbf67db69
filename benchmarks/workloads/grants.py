"""Active grants, of which some have run out."""

from datetime import datetime

from django.db.models import QuerySet

from benchmarks.frame.seeding import Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads.contest import State, Workload, audit, events_of
from commerce.models import Grant
from sweeps.db.sql import among


def seed(backlog: Backlog) -> None:
    fill(
        Grant,
        backlog.records,
        workspace=fill_workspaces(backlog.workspaces),
        ref=Sql("'grant-' || i"),
        holder=Sql("'buyer-' || i"),
        valid_until=backlog.deadline(),
    )


def due(now: datetime) -> QuerySet[Grant]:
    over = Grant.objects.filter(status=Grant.Status.ACTIVE, valid_until__lte=now)
    return over.order_by("valid_until", "pk")


def expire(grant: Grant, now: datetime) -> None:
    grant.status = Grant.Status.EXPIRED
    grant.save(update_fields=["status"])
    audit(grant, "grant.expired", now)


def state(pks: list[int]) -> State:
    grants = Grant.objects.filter(among("pk", pks))
    return {"grants": grants.values_list(), "events": events_of(Grant, pks)}


WORKLOAD = Workload("checkout.expire_grants", due, expire, state)
