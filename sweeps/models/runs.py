"""Runs and their results, the sweeps' locks, requests for runs, and the runners' heartbeats."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce, Now
from django.urls import reverse

from sweeps.models.workspaces import WORKSPACE_OR_ZERO, Scoped

LOCK_LIFETIME = timedelta(seconds=30)


class Run(models.Model):
    class Status(models.TextChoices):
        RUNNING = "running"
        OK = "ok"
        FAILED = "failed"
        BRAKED = "braked"
        PAUSED = "paused"
        INTERRUPTED = "interrupted"
        REFUSED = "refused"

    class Trigger(models.TextChoices):
        SCHEDULE = "schedule"
        COMMAND = "command"
        CONSOLE = "console"
        RETRY = "retry"
        CHANGE = "change"  # A record became due, and should not wait for the schedule.

    sweep = models.CharField(max_length=64)
    trigger = models.CharField(max_length=16, choices=Trigger)
    actor = models.TextField()
    host = models.TextField()
    # False for a run of one pass, workspace or record, which says nothing of the sweep's health.
    whole = models.BooleanField()
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    error = models.TextField(blank=True)
    started_at = models.DateTimeField(db_index=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    # The records being processed, by pass. If this run crashes, the next makes them suspects.
    in_progress = models.JSONField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["sweep", "-id"], name="sweeps_run_latest"),
            # Read for health and charts, to skip the many partial runs that changes request.
            models.Index(fields=["sweep", "-id"], condition=Q(whole=True), name="sweeps_run_whole"),
            # Read by each new run, to find runs that crashed.
            models.Index(fields=["sweep"], condition=Q(status="running"), name="sweeps_run_open"),
        ]

    def __str__(self) -> str:
        return f"{self.sweep} run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("sweeps:run", args=[self.pk])

    @property
    def totals(self) -> dict[str, int]:
        return PassResult.totals(list(self.results.all()))

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.finished_at else None


class PassResult(models.Model):
    class Status(models.TextChoices):
        OK = "ok"
        FAILED = "failed"
        SKIPPED = "skipped"
        PAUSED = "paused"
        OBSERVING = "observing"
        UNCONFIGURED = "unconfigured"
        BRAKED = "braked"

    COUNTS = ("due", "done", "skipped", "waiting", "failed")

    run = models.ForeignKey(Run, models.CASCADE, related_name="results")
    pass_name = models.CharField(max_length=200)
    status = models.CharField(max_length=16, choices=Status, default=Status.OK)
    pass_failed = models.BooleanField(default=False)  # As opposed to one of its records.
    note = models.TextField(blank=True)
    due = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)
    waiting = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    released = models.PositiveIntegerField(default=0)  # The part of `done` let past the brake.
    oldest_due_at = models.DateTimeField(null=True, blank=True)
    # The workspaces that still had untried records, in order. The next run starts with them.
    turns = models.JSONField(default=list, blank=True)
    cursor = models.TextField(blank=True)  # The key at which a scanning watch resumes.
    behind = models.BooleanField(default=False)  # A limit or the budget left records untried.

    class Meta:
        indexes = [
            models.Index(fields=["pass_name", "-id"], name="sweeps_result_latest"),
            # Covers the brake's query, and skips the many runs that had nothing to do.
            models.Index(
                fields=["pass_name", "run", "done", "released"],
                condition=Q(done__gt=0),
                name="sweeps_result_worked",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.pass_name}: {self.status}"

    @classmethod
    def totals(cls, results: Sequence["PassResult"]) -> dict[str, int]:
        return {name: sum(getattr(each, name) for each in results) for name in cls.COUNTS}

    @property
    def name(self) -> str:
        return self.pass_name.partition(".")[2]

    @property
    def has_failures(self) -> bool:
        return self.status == self.Status.FAILED or self.failed > 0

    @property
    def untried(self) -> int:
        return self.due - self.done - self.skipped - self.waiting - self.failed


class RunLockQuerySet(models.QuerySet["RunLock"]):
    # The upper bound frees a lock that was taken while the clock was wrong.
    HELD = Q(expires_at__gt=Now(), expires_at__lt=Now() + 2 * LOCK_LIFETIME)

    def held(self) -> Self:
        return self.filter(self.HELD)

    def is_held(self, sweep: str) -> bool:
        return self.held().filter(pk=sweep).exists()

    def free(self) -> Self:
        return self.exclude(self.HELD)


class RunLock(models.Model):
    sweep = models.CharField(primary_key=True, max_length=64)
    token = models.UUIDField(null=True)
    expires_at = models.DateTimeField(null=True)

    objects = RunLockQuerySet.as_manager()

    def __str__(self) -> str:
        return self.sweep


# A request that has started covers no new request, as its run may be past the new records. A retry
# of one exception does.
_BLOCKS_DUPLICATES = Q(finished_at__isnull=True) & (
    Q(started_at__isnull=True) | Q(exception__isnull=False)
)


class RunRequest(Scoped):
    """A pending run: a person or a change asked for it, or a scheduled run found the lock taken."""

    BLOCKS_DUPLICATES = _BLOCKS_DUPLICATES

    sweep = models.CharField(max_length=64)
    trigger = models.CharField(max_length=16, choices=Run.Trigger)
    pass_name = models.CharField(max_length=200, blank=True)  # Empty for the whole sweep.
    exception = models.ForeignKey(
        "sweeps.SweepException", models.CASCADE, null=True, blank=True, related_name="requests"
    )
    actor = models.TextField()
    requested_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    result = models.TextField(blank=True)

    class Meta:
        constraints = [
            # A double click makes one request.
            models.UniqueConstraint(
                "sweep",
                "pass_name",
                WORKSPACE_OR_ZERO,
                Coalesce("exception", 0, output_field=models.BigIntegerField()),
                condition=_BLOCKS_DUPLICATES,
                name="sweeps_one_unfinished_request",
            )
        ]

    def __str__(self) -> str:
        return f"{self.trigger} request for {self.sweep}"


class RunnerQuerySet(models.QuerySet["Runner"]):
    def alive(self, now: datetime) -> Self:
        margin = timedelta(seconds=45)
        return self.filter(seen_at__range=(now - margin, now + margin))


class Runner(models.Model):
    """A supervisor's heartbeat, saved when its cluster has just completed a task."""

    name = models.TextField(primary_key=True)
    seen_at = models.DateTimeField()
    key_id = models.TextField(blank=True)  # Of the key that it encrypts credentials with.

    objects = RunnerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
