from django.db import models
from django.db.models import Q
from django.urls import reverse

from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class GenerationStatus(models.TextChoices):
    WORKING = "working"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Generation(Owned):
    """One request to the worker. It starts as working, and ends as succeeded or failed.

    `request` and `outcome` are confidential: they are never copied to another table or a log.
    """

    Status = GenerationStatus

    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.WORKING)
    request = models.TextField()
    outcome = models.TextField(blank=True)  # The query, or the worker's reason for failing.
    abandoned = models.BooleanField(default=False)  # Failed by the sweep, not by its worker.
    repeats = models.CharField(max_length=NAME_LENGTH, blank=True)  # The ref that this retries.
    created_at = models.DateTimeField(db_index=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            unique_ref("generation"),
            one_of("generation", "status", GenerationStatus),
            # A generation is retried at most once, even after a double click.
            models.UniqueConstraint(
                fields=["workspace", "repeats"], condition=~Q(repeats=""), name="queries_one_repeat"
            ),
        ]
        indexes = [
            # Read by `fail_abandoned_generations`.
            models.Index(
                fields=["workspace", "created_at", "id"],
                condition=Q(status="working"),
                name="queries_generation_working",
            )
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("queries:generation", args=[self.pk])
