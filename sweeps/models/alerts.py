"""Alert destinations, the incidents that they are told of, and what each has yet to hear."""

from typing import Self
from uuid import uuid4

from django.db import models
from django.db.models import Exists, OuterRef, Q

from sweeps.db.encryption import KeyLost, SecretField, lost
from sweeps.models.exceptions import Cause, Severity
from sweeps.models.workspaces import WORKSPACE_OR_ZERO, Scoped


class DestinationQuerySet(models.QuerySet["Destination"]):
    def of(self, workspace_id: int | OuterRef | None) -> Self:
        """A workspace's own, that have not been removed. With None, there are none."""
        return self.filter(workspace=workspace_id, workspace__isnull=False, removed_at=None)

    def hearing(self, severity: str | OuterRef) -> Self:
        return self.filter(Q(severity="") | Q(severity=severity))

    def failing(self) -> Self:
        return self.filter(_is_failing())

    def working(self) -> Self:
        return self.filter(~_is_failing(), ~lost("url"))


def _is_failing() -> Exists:
    return Exists(Alert.objects.filter(destination=OuterRef("pk"), failing_since__isnull=False))


class Destination(Scoped):
    """Where alerts are sent. Those in no workspace are the installation's, and hear everything."""

    name = models.CharField(max_length=100)
    url = SecretField("address", null=True, blank=True)  # The installation's stay in its settings.
    digest = models.CharField(max_length=64)  # Of the URL. A workspace's is keyed.
    # These two describe a workspace's URL.
    service = models.TextField(blank=True)
    is_pager = models.BooleanField(default=False)
    severity = models.CharField(max_length=16, choices=Severity, blank=True)  # Empty for any.
    removed_at = models.DateTimeField(null=True, blank=True)  # It is kept to resolve its incidents.

    objects = DestinationQuerySet.as_manager()

    class Meta:
        verbose_name = "alert destination"
        constraints = [
            models.UniqueConstraint(
                "digest",
                WORKSPACE_OR_ZERO,
                condition=Q(removed_at=None),
                name="sweeps_one_destination",
            )
        ]
        indexes = [models.Index(fields=["workspace"], name="sweeps_destination_list")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_guarded(self) -> bool:
        return self.workspace_id is not None

    @property
    def last_error(self) -> str:
        """Why an alert is failing, if any is, or why none can be sent."""
        if self.url and self.url.is_lost:
            return f"{KeyLost.MESSAGE} Give it the same name, to keep its waiting alerts."
        failing = self.alerts.filter(failing_since__isnull=False).order_by("failing_since")
        return failing.values_list("error", flat=True).last() or ""


class Incident(Scoped):
    """It exists from a cause's first alert until the cause has no open exception."""

    cause = models.OneToOneField(Cause, models.CASCADE, related_name="incident")
    key = models.CharField(max_length=64)  # What pagers know it by.
    severity = models.CharField(max_length=16, choices=Severity)
    started_at = models.DateTimeField()
    told_at = models.DateTimeField()
    # A digest of the installation's URLs when its alerts were queued. Emptied to queue them again.
    audience = models.CharField(max_length=64, blank=True)
    is_inherited = models.BooleanField(default=False)  # Version 0.1 sent its first alert.

    def __str__(self) -> str:
        return self.key

    @staticmethod
    def new_key() -> str:
        return f"sweepconsole-{uuid4().hex}"


class Alert(Scoped):
    """One incident at one destination, until that has accepted its end.

    It is in its destination's workspace, and outlives its `Incident`.
    """

    destination = models.ForeignKey(Destination, models.CASCADE, related_name="alerts")
    key = models.CharField(max_length=64)
    message = models.JSONField()  # The latest.
    due_at = models.DateTimeField(null=True, blank=True, db_index=True)  # Empty once accepted.
    needs_resolve = models.BooleanField(default=False)  # A pager is known to have it open.
    former_title = models.TextField(blank=True)  # If version 0.1 opened it on a pager.
    failing_since = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key", "destination"], name="sweeps_one_alert")
        ]

    def __str__(self) -> str:
        return f"{self.key} to {self.destination}"
