"""At most one run holds a sweep's lock, across hosts.

A thread renews the lock while the run lives. Every write transaction ends by checking the token, so
a run that outlived its lock commits nothing, and cannot free the next run's lock.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import UUID, uuid4

from django.db import Error, connection
from django.db.models.functions import Now

from sweeps.db import scope
from sweeps.db.retries import DatabaseUnavailable, retry_transient
from sweeps.db.sql import Statement, compiled, update
from sweeps.models import RunLock
from sweeps.models.runs import LOCK_LIFETIME
from sweeps.problems import Problem

logger = logging.getLogger(__name__)
T = TypeVar("T")

RENEW_SECONDS = 5


class Busy(Problem):
    """Another run holds the lock."""


class LockLost(BaseException):
    """The run's lock expired. A `BaseException`, so that no `except Exception` can swallow it."""


@dataclass(frozen=True)
class Lock:
    sweep: str
    token: UUID = field(default_factory=uuid4)

    def write(
        self, workspace_id: int | None, change: Callable[[], T], *, gives_way: bool = False
    ) -> T:
        """Commit `change` in one workspace, if this run still holds the lock."""

        def transact() -> T:
            with scope.within_background(workspace_id, gives_way=gives_way):
                result = change()
                # Renew last, so that the lock's row is locked only during the commit.
                if not self.renew():
                    raise LockLost
                return result

        return retry_transient(transact)

    def renew(self) -> bool:
        return _renew(sweep=self.sweep, token=self.token) == 1


@contextmanager
def hold(sweep: str) -> Iterator[Lock]:
    lock = Lock(sweep)
    RunLock.objects.bulk_create([RunLock(sweep=sweep)], ignore_conflicts=True)
    if not _take(sweep=sweep, token=lock.token):
        raise Busy(f"Another run of {sweep} holds its lock. Try again when it has finished.")
    released = threading.Event()
    heartbeat = threading.Thread(target=_keep_renewing, args=(lock, released), daemon=True)
    heartbeat.start()
    try:
        yield lock
    except LockLost:
        raise Problem(f"This run of {sweep} lost its lock, and has stopped.") from None
    finally:
        released.set()
        heartbeat.join(RENEW_SECONDS)
        try:
            retry_transient(lambda: _release(sweep=sweep, token=lock.token))
        except DatabaseUnavailable as error:
            logger.warning("The lock of %s is left to expire: %s", sweep, error)


def _keep_renewing(lock: Lock, released: threading.Event) -> None:
    while not released.wait(RENEW_SECONDS):
        try:
            if not lock.renew():
                break
        except Error as error:
            logger.warning("Could not renew the lock of %s: %s", lock.sweep, error)
            connection.close()
    connection.close()


@compiled
def _take(*, sweep: str, token: UUID) -> Statement[int]:
    free = RunLock.objects.filter(sweep=sweep).free()
    return update(free, token=token, expires_at=Now() + LOCK_LIFETIME)


@compiled
def _release(*, sweep: str, token: UUID) -> Statement[int]:
    return update(RunLock.objects.filter(sweep=sweep, token=token), token=None, expires_at=None)


@compiled
def _renew(*, sweep: str, token: UUID) -> Statement[int]:
    held = RunLock.objects.filter(sweep=sweep, token=token)
    return update(held, expires_at=Now() + LOCK_LIFETIME)
