"""The stored state of each service's breaker, and of each failing lane's. See `engine.breaker`."""

from datetime import datetime
from typing import Self

from django.db import models

from sweeps.models.connections import connection_link
from sweeps.models.workspaces import Scoped


class BreakerState(models.Model):
    strikes = models.PositiveIntegerField(default=0)  # Records that failed since the last answer.
    is_open = models.BooleanField(default=False)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def close(self, now: datetime) -> None:
        self.closed_at = now if self.is_open else self.closed_at
        self.strikes, self.is_open = 0, False

    def store(self) -> None:
        """Insert or update, in one statement: runs of other sweeps may share the service."""
        pk, *others = sorted(self._meta.concrete_fields, key=lambda field: not field.primary_key)
        type(self)._default_manager.bulk_create(
            [self],
            update_conflicts=True,
            unique_fields=[pk.name],
            update_fields=[field.name for field in others],
        )


class Breaker(BreakerState):
    service = models.CharField(primary_key=True, max_length=200)

    def __str__(self) -> str:
        return self.service


class LaneBreaker(BreakerState, Scoped):
    """It exists from a lane's first failure until no record of its workspace waits any more."""

    key = models.TextField(primary_key=True)
    service = models.CharField(max_length=200, db_index=True)
    parent = models.TextField(blank=True)  # Its id, in a pass that has a lane per parent.
    connection = connection_link()
    fails_alone = models.BooleanField(default=False)  # Other lanes were served while it failed.
    failed_at = models.DateTimeField()
    why = models.TextField()
    quiet_until = models.DateTimeField(null=True)  # The service's own Retry-After.

    def __str__(self) -> str:
        return self.key

    @classmethod
    def of(
        cls, service: str, workspace_id: int | None, parent: str, connection_id: int | None = None
    ) -> Self:
        lane = {"workspace_id": workspace_id, "parent": parent, "connection_id": connection_id}
        key = f"{workspace_id or 0}/{parent or connection_id or ''}/{service}"
        return cls(key=key, service=service, **lane)

    def close(self, now: datetime) -> None:
        super().close(now)
        self.fails_alone, self.quiet_until = False, None
