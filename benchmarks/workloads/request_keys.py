"""Idempotency keys with their stored answers, of which some are over a week old."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from benchmarks.frame.seeding import NOW, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads.contest import State, Workload, events_of
from commerce.models import RequestKey
from commerce.passes.checkout import KEYS_ARE_KEPT
from sweeps.db.sql import among


def seed(backlog: Backlog) -> None:
    completed_at = backlog.deadline(before=NOW - KEYS_ARE_KEPT - timedelta(days=1))
    fill(
        RequestKey,
        backlog.records,
        workspace=fill_workspaces(backlog.workspaces),
        key=Sql("'request-' || i"),
        expires_at=completed_at,
        completed_at=completed_at,
        answer={"status": 201, "body": "An order. " * 50},
    )


def due(now: datetime) -> QuerySet[RequestKey]:
    return RequestKey.objects.filter(completed_at__lt=now - KEYS_ARE_KEPT).order_by("completed_at")


def state(pks: list[int]) -> State:
    keys = RequestKey.objects.filter(among("pk", pks))
    return {"keys": keys.values_list("pk"), "events": events_of(RequestKey, pks)}


WORKLOAD = Workload("checkout.purge_request_ledger", due, lambda key, now: key.delete(), state)
