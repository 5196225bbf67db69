"""django-q2's ORM broker, made safe for work that repeats."""

import time
from datetime import datetime
from typing import Any

from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connection
from django.dispatch import Signal
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.signing import SignedPackage
from django_q.tasks import async_task

from sweeps.runner import CLUSTER
from sweeps.runner.processes import Every

TASKS = "sweeps.runner.tasks."
RECONNECT_SECONDS = 1

patrolled = Signal()  # Sent in the sentinel, each time that it has been round its processes.


def enqueue(task: str, sweep: str) -> None:
    async_task(TASKS + task, sweep, broker=SweepBroker(CLUSTER), sync=False, cached=False)


def waiting() -> dict[str, datetime]:
    """When each sweep's task was queued, if no worker has taken it yet."""
    tasks = (row.task for row in OrmQ.objects.filter(key=CLUSTER).order_by("-pk")[:100])
    return {
        task["args"][0]: task["started"]
        for task in tasks
        if str(task.get("func")).startswith(TASKS) and task.get("args") and task.get("started")
    }


class SweepBroker(ORM):  # type: ignore[misc]
    pinging = Every(3)

    @staticmethod
    def get_connection(list_key: str | None = None) -> Any:
        """Beside the engine's tables, wherever a host project keeps its own queue."""
        ORM.get_connection()  # Drops a connection that has gone stale.
        return OrmQ.objects.using(DEFAULT_DB_ALIAS)

    def enqueue(self, task: str) -> Any:
        """Keep at most one waiting task per sweep, so stuck workers cause no pile-up."""
        if purpose := _purpose(task):
            for row in self.get_connection().filter(key=self.list_key, lock__lte=timezone.now()):
                if _purpose(row.payload) == purpose:
                    return row.pk
        return super().enqueue(task)

    def dequeue(self) -> list[tuple[int | None, str]]:
        if self.pinging.due():
            # Made here, not stored, so that no other cluster can answer for this one.
            return [(None, _ping())]
        try:
            return [self._taken(pk, payload) for pk, payload in super().dequeue() or ()]
        except (OperationalError, InterfaceError):
            # django-q2 would take nothing for ten seconds, however soon the database is back.
            connection.close()
            time.sleep(RECONNECT_SECONDS)
            return []

    def set_stat(self, key: str, value: str, timeout: int) -> None:
        patrolled.send(self)
        super().set_stat(key, value, timeout)

    def _taken(self, pk: int, payload: str) -> tuple[int | None, str]:
        """Acknowledge our tasks at once. The next tick replaces one that dies with its worker."""
        if _purpose(payload) is None:
            return pk, payload
        self.acknowledge(pk)
        return None, payload


def _purpose(payload: str) -> tuple[str, Any] | None:
    """None for a task that is not ours, or that was signed with another key."""
    task = OrmQ(payload=payload).task
    function = str(task.get("func"))
    return (function, task["args"]) if function.startswith(TASKS) else None


def _ping() -> str:
    task = {"id": "ping", "name": "ping", "func": TASKS + "ping", "args": (), "kwargs": {}}
    return str(SignedPackage.dumps(task | {"save": False, "started": timezone.now()}))
