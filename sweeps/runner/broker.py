"""django-q2's ORM broker, changed to drop duplicate tasks, send pings and survive outages."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.core.signing import BadSignature, TimestampSigner
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connection
from django.dispatch import Signal
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.models import OrmQ
from django_q.signing import SignedPackage
from django_q.tasks import async_task

from sweeps.runner import CLUSTER
from sweeps.runner.processes import Every

TASKS = "sweeps.runner.tasks."
RECONNECT_SECONDS = 1

sentinel_checked = Signal()  # Sent each time django-q2's sentinel has checked its processes.


def enqueue(task: str, name: str, **options: Any) -> None:
    broker = SweepBroker(CLUSTER)
    async_task(TASKS + task, name, broker=broker, sync=False, cached=False, **options)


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
        """Use the engine's database, even if a host project keeps its own queue in another."""
        ORM.get_connection()  # Drops a connection that has gone stale.
        return OrmQ.objects.using(DEFAULT_DB_ALIAS)

    def enqueue(self, task: str) -> Any:
        """Keep at most one waiting task per sweep, so stuck workers cause no pile-up."""
        if identity := _identity(task):
            for row in self.get_connection().filter(key=self.list_key, lock__lte=timezone.now()):
                if _identity(row.payload) == identity:
                    return row.pk
        return super().enqueue(task)

    def dequeue(self) -> list[tuple[int | None, str]]:
        if self.pinging.due():
            # The ping is not stored, so that no other cluster can complete it for this one.
            return [(None, _ping())]
        try:
            return [self._taken(pk, payload) for pk, payload in super().dequeue() or ()]
        except (OperationalError, InterfaceError):
            # If this raised, django-q2 would wait ten seconds, however soon the database is back.
            connection.close()
            time.sleep(RECONNECT_SECONDS)
            return []

    def set_stat(self, key: str, value: str, timeout: int) -> None:
        sentinel_checked.send(self)
        super().set_stat(key, value, timeout)

    def _taken(self, pk: int, payload: str) -> tuple[int | None, str]:
        """Acknowledge our tasks at once. If a worker crashes, its task is queued again when due."""
        payload = _signed_afresh(payload)
        if _identity(payload) is None:
            return pk, payload
        self.acknowledge(pk)
        return None, payload


def _signed_afresh(payload: str) -> str:
    """django-q2 ignores `SECRET_KEY_FALLBACKS`, and would drop a task queued before a new key."""
    signer = TimestampSigner(key=Conf.SECRET_KEY, salt=Conf.PREFIX)
    with suppress(BadSignature):
        return signer.sign(signer.unsign(payload))
    return payload


def _identity(payload: str) -> tuple[str, Any] | None:
    """The task's function and arguments. None if it is not ours, or was signed with another key."""
    task = OrmQ(payload=payload).task
    function = str(task.get("func"))
    return (function, task["args"]) if function.startswith(TASKS) else None


def _ping() -> str:
    task = {"id": "ping", "name": "ping", "func": TASKS + "ping", "args": (), "kwargs": {}}
    return str(SignedPackage.dumps(task | {"save": False, "started": timezone.now()}))
