"""What the engine remembers between runs, kept out of the business tables."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models import Q

from sweeps.db.sql import among
from sweeps.declare.services import Call
from sweeps.models.connections import connection_link
from sweeps.models.workspaces import Scoped


class Progress(Scoped):
    """A row about one record in one pass."""

    pass_name = models.CharField(max_length=200)
    record_id = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.pass_name} {self.record_id}"


class BackoffQuerySet(models.QuerySet["Backoff"]):
    def ready(self, now: datetime) -> Self:
        return self.filter(next_try_at__lte=now)

    def parked(self) -> Self:
        return self.filter(next_try_at__isnull=True)

    def unserved(self) -> Self:
        """Those that wait to try again after `Unavailable`."""
        return self.filter(unavailable_since__isnull=False, next_try_at__isnull=False)


class Backoff(Progress):
    """A record that was tried and is not done. It is retried alone, after the untried records."""

    next_try_at = models.DateTimeField(null=True)  # None while parked.
    failures = models.PositiveIntegerField(default=0)
    # How many runs in a row crashed while processing the record. Above zero, it is a suspect.
    crashes = models.PositiveSmallIntegerField(default=0, db_default=0)
    why = models.TextField(blank=True)
    waiting_since = models.DateTimeField(null=True)  # When the current series of `Later` began.
    unavailable_since = models.DateTimeField(null=True)  # Likewise for `Unavailable`.
    # Since when it gets `Unavailable` though its lane is not down. Nothing resets this in a series.
    alone_since = models.DateTimeField(null=True)

    objects = BackoffQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pass_name", "record_id"], name="sweeps_one_backoff")
        ]
        indexes = [
            models.Index(fields=["pass_name", "next_try_at"], name="sweeps_backoff_ready"),
            # Read for the count of stranded records, on every page.
            models.Index(
                fields=["pass_name", "waiting_since"],
                condition=Q(waiting_since__isnull=False),
                name="sweeps_backoff_postponed",
            ),
        ]

    def single_out(self, lane_up_since: datetime | None) -> None:
        """It has failed again while its lane is up. Time before the lane came up does not count."""
        began = max(filter(None, (self.unavailable_since, lane_up_since)))
        self.alone_since = self.alone_since or began


class Release(Progress):
    """A record that a person let past the brake."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pass_name", "record_id"], name="sweeps_one_release")
        ]


class Held(Progress):
    """A record that a brake holds. Later rows get higher ids, so a maximum id defines a set."""

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pass_name", "record_id"], name="sweeps_held_once")
        ]


class OperationQuerySet(models.QuerySet["Operation"]):
    def unfinished(self) -> Self:
        return self.filter(finished_at__isnull=True)

    def unfinished_of(self, pass_name: str, keys: Iterable[str]) -> Self:
        """The records' unfinished calls. Each record has at most one."""
        return self.unfinished().filter(among("record_id", keys), pass_name=pass_name)

    def unanswered(self, pass_name: str, keys: Iterable[str]) -> Self:
        return self.unfinished_of(pass_name, keys).filter(answered_at=None)


class Operation(Progress):
    """A call that changes something at a service: committed first, then sent, then settled."""

    connection = connection_link()
    step = models.TextField()
    key = models.TextField()
    request = models.JSONField(null=True)
    # False if `prepare` changed the record so that it is no longer due.
    was_due = models.BooleanField()
    prepared_at = models.DateTimeField()
    # True while it is known never to have left. It is cleared before the call is sent.
    is_unsent = models.BooleanField(default=False, db_default=False)
    answered_at = models.DateTimeField(null=True)
    answer = models.JSONField(null=True)
    refused = models.BooleanField(default=False)
    finished_at = models.DateTimeField(null=True, db_index=True)

    objects = OperationQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["pass_name", "record_id"],
                condition=Q(finished_at__isnull=True),
                name="sweeps_one_unfinished_operation",
            )
        ]
        indexes = [models.Index(fields=["key"], name="sweeps_operation_key")]

    def __str__(self) -> str:
        return f"{self.step} {self.key}"

    @property
    def call(self) -> Call:
        return Call(self.step, self.request, key=self.key, asked_at=self.prepared_at)
