from datetime import datetime, timedelta
from typing import Any, Self

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.urls import reverse

from sweeps.models import Membership, Workspace
from sweeps.models.owned import NAME_LENGTH, Owned, one_of

KEPT_FOR = timedelta(days=1)


class Purpose(models.TextChoices):
    IMPORT = "import"
    COMPARE = "compare"


class Status(models.TextChoices):
    PREVIEWING = "previewing"
    READY = "ready"  # The preview waits for a person.
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"


_FOR_THE_RUNNER = (Status.PREVIEWING, Status.WORKING)
_ROLES = {
    Purpose.IMPORT: [Membership.Role.ADMIN],
    Purpose.COMPARE: [Membership.Role.ADMIN, Membership.Role.OPERATOR],
}


class UploadQuerySet(models.QuerySet["Upload"]):
    def waiting(self) -> Self:
        return self.filter(status__in=_FOR_THE_RUNNER)

    def unfinished(self) -> Self:
        return self.exclude(status__in=(Status.DONE, Status.FAILED))

    def expired(self, now: datetime) -> Self:
        return self.filter(changed_at__lt=now - KEPT_FOR)

    def in_turn(self) -> Self:
        """Each step sends its workspace to the back, so one with many files delays others once."""
        siblings = self.model.objects.filter(workspace=models.OuterRef("workspace"))
        latest = models.Subquery(siblings.order_by("-changed_at").values("changed_at")[:1])
        return self.order_by(latest, "changed_at", "pk")


class Upload(Owned):
    purpose = models.CharField(max_length=16, choices=Purpose)
    status = models.CharField(max_length=16, choices=Status)
    name = models.CharField(max_length=NAME_LENGTH)
    mapping = models.TextField(blank=True)  # As JSON. Empty for JSON Lines.
    options = models.JSONField(default=dict, blank=True, encoder=DjangoJSONEncoder)
    # Whoever asked for the present step. No constraint, so that an upload never keeps an account.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    actor = models.TextField()
    changed_at = models.DateTimeField()
    tries = models.PositiveSmallIntegerField(default=0)  # How often the runner began this step.
    progress = models.JSONField(default=dict, blank=True)
    result = models.JSONField(default=dict, blank=True)

    objects = UploadQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [one_of("upload", "purpose", Purpose), one_of("upload", "status", Status)]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("uploads:upload", args=[self.pk])

    @property
    def is_waiting(self) -> bool:
        return self.status in _FOR_THE_RUNNER

    @property
    def is_importing(self) -> bool:
        return self.purpose == Purpose.IMPORT and self.status == Status.WORKING and self.tries > 0

    @property
    def unchanged(self) -> models.QuerySet[Self]:
        """This row, unless it has since moved on to another step."""
        return self.row.filter(status=self.status)


class Piece(Owned):
    """A part of an upload's file, small enough to hold in memory."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Piece {self.pk}"


def may_upload(user: Any, workspace: Workspace, purpose: str) -> bool:
    members = workspace.memberships.filter(user=user, role__in=_ROLES[Purpose(purpose)])
    return bool(user.is_active and (user.is_superuser or members.exists()))
