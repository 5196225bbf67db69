"""Actions on many records at once. Each record is an item with its own outcome."""

from django.db import models
from django.db.models import Q
from django.urls import reverse

from sweeps.models.events import weak_link
from sweeps.models.workspaces import Scoped


class BulkAction(models.Model):
    """One action that a person asked for on many records. It may span workspaces."""

    class Verb(models.TextChoices):
        RETRY = "retry"
        APPROVE = "approve"
        RESOLVE = "resolve"
        SNOOZE = "snooze"
        ASSIGN = "assign"

    verb = models.CharField(max_length=16, choices=Verb)
    query = models.TextField()  # The filter, as a query string.
    workspace_ids = models.JSONField(default=list)  # Null stands for the installation.
    total = models.PositiveIntegerField(default=0)
    left_out = models.PositiveIntegerField(default=0)  # Matched, but the actor may not change them.
    is_trial = models.BooleanField(default=False)
    actor = models.TextField()
    reason = models.TextField(blank=True)
    until = models.DateTimeField(null=True, blank=True)  # The end of a snooze.
    owner = models.TextField(blank=True)  # Whom it assigns to.
    created_at = models.DateTimeField(db_index=True)
    started_at = models.DateTimeField(null=True, blank=True)  # None until it is confirmed.
    cancelled_by = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.get_verb_display()} of {self.total:,}"

    def get_absolute_url(self) -> str:
        return reverse("sweeps:bulk", args=[self.pk])


class BulkItem(Scoped):
    class Outcome(models.TextChoices):
        DRAFT = "draft"
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        SETTLED = "settled"
        WAITING = "waiting"
        FAILING = "failing"
        CANCELLED = "cancelled"

    UNDER_WAY = Q(outcome__in=["queued", "running"])

    action = models.ForeignKey(BulkAction, models.DO_NOTHING, related_name="items", db_index=False)
    sweep = models.CharField(max_length=64)  # The item is processed under this sweep's lock.
    # The pass that tries the record, if any.
    pass_name = models.CharField(max_length=200, blank=True)
    exception = weak_link("sweeps.SweepException")
    record_type = models.CharField(max_length=200, blank=True)
    record_id = models.TextField(blank=True)
    record_ref = models.TextField(blank=True)
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.DRAFT)
    detail = models.TextField(blank=True)
    tried_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["action", "outcome", "id"], name="sweeps_bulk_receipt"),
            models.Index(fields=["action", "record_id"], name="sweeps_bulk_record"),
            # Read by the runner, every second.
            models.Index(
                fields=["sweep", "id"],
                condition=Q(outcome__in=["queued", "running"]),
                name="sweeps_bulk_under_way",
            ),
        ]

    def __str__(self) -> str:
        return self.record_ref
