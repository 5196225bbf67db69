"""Workspaces, their members, and the base class of the engine's per-workspace rows."""

from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

# NULLs never collide in a unique index, so constraints count "no workspace" as workspace 0.
WORKSPACE_OR_ZERO = Coalesce("workspace", 0, output_field=models.BigIntegerField())

known_zones = cache(available_timezones)


def validate_time_zone(name: str) -> None:
    if name in known_zones():
        return
    city = name.strip().lower().replace(" ", "_")
    meant = [zone for zone in sorted(known_zones()) if city in zone.lower().split("/")[-1:]]
    meant += get_close_matches(name[:64].title(), known_zones(), n=1, cutoff=0.8)
    advice = f"Did you mean {meant[0]!r}?" if meant else "Write it like 'Europe/Berlin' or 'UTC'."
    raise ValidationError(f"Unknown time zone {name[:80]!r}. {advice}")


class Workspace(models.Model):
    slug = models.SlugField(unique=True, max_length=64)
    name = models.CharField(max_length=200, blank=True)
    time_zone = models.CharField(
        max_length=64,
        default="UTC",
        validators=[validate_time_zone],
        help_text="Such as Europe/Berlin. Imported times without an offset are read in it.",
    )
    observing = models.BooleanField(
        default=False, help_text="Sweeps count what is due here, but change and send nothing."
    )
    # The product's sign-in enforces this. A host project has its own, so no form offers it.
    requires_second_factor = models.BooleanField(default=False, db_default=False, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name or self.slug

    def clean(self) -> None:
        """Not a constraint, because existing slugs may differ only in case and must still work."""
        same_slug = Workspace.objects.filter(slug__iexact=self.slug)
        if self._state.adding and (taken := same_slug.first()):
            raise ValidationError({"slug": f"The workspace {taken.slug} exists already."})

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)


class Membership(models.Model):
    class Role(models.TextChoices):
        VIEWER = "viewer"
        OPERATOR = "operator"
        ADMIN = "admin"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="sweeps_memberships"
    )
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="sweeps_one_membership")
        ]

    def __str__(self) -> str:
        return f"{self.user} is {self.role} of {self.workspace}"


class Scoped(models.Model):
    """A row of the engine. It belongs to a workspace, or if that is null, to the installation."""

    workspace = models.ForeignKey(
        Workspace, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )

    class Meta:
        abstract = True
