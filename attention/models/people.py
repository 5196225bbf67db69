from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from sweeps.toolkit.models import NAME_LENGTH, Owned, unique_ref, validate_time_zone


class Responsibility(Owned):
    """A named duty. Items that are addressed to it go to whoever holds it at the time."""

    name = models.CharField(
        max_length=NAME_LENGTH, help_text="Records address it as responsibility:NAME."
    )

    class Meta:
        verbose_name_plural = "responsibilities"
        constraints = [unique_ref("responsibility", "name")]

    def __str__(self) -> str:
        return self.name


class Holder(Owned):
    responsibility = models.ForeignKey(
        Responsibility, models.CASCADE, related_name="holders", db_index=False
    )
    person = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["responsibility", "person"], name="attention_one_holder"
            )
        ]
        indexes = [models.Index(fields=["workspace", "person"], name="attention_holder_duties")]

    def __str__(self) -> str:
        return self.person


class Preference(models.Model):
    """One person's wishes, in all their workspaces. Times are wall time in their zone."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    time_zone = models.CharField(max_length=64, blank=True, validators=[validate_time_zone])
    quiet_from = models.TimeField(null=True, blank=True)
    quiet_until = models.TimeField(null=True, blank=True)
    digest_at = models.TimeField(null=True, blank=True)
    digest_since = models.DateTimeField(default=timezone.now)  # None goes for an earlier time.

    def __str__(self) -> str:
        return f"Preferences of {self.user}"

    def clean(self) -> None:
        if (self.quiet_from is None) != (self.quiet_until is None):
            missing = "quiet_from" if self.quiet_from is None else "quiet_until"
            raise ValidationError({missing: "Quiet hours need both a start and an end."})
        if self.quiet_from is not None and self.quiet_from == self.quiet_until:
            raise ValidationError(
                {"quiet_until": "The quiet window is empty: it ends when it starts."}
            )
        if self.digest_at is not None and self.is_quiet(self.digest_at):
            raise ValidationError({"digest_at": "That is within your quiet hours."})

    def zone(self, otherwise: ZoneInfo) -> ZoneInfo:
        return ZoneInfo(self.time_zone) if self.time_zone else otherwise

    def is_quiet(self, wall: time) -> bool:
        start, end = self.quiet_from, self.quiet_until
        if start is None or end is None:
            return False
        return start <= wall < end if start < end else not end <= wall < start

    def undisturbing(self, moment: datetime, otherwise: ZoneInfo) -> datetime:
        """The moment itself, or if it is quiet, the end of those quiet hours."""
        zone = self.zone(otherwise)
        local = moment.astimezone(zone)
        if self.quiet_until is None or not self.is_quiet(local.time()):
            return moment
        # In the hour that a clock change repeats, the end may be its second occurrence.
        ends = (
            at_wall_time(local.date() + timedelta(days), self.quiet_until.replace(fold=fold), zone)
            for days in (0, 1)
            for fold in (0, 1)
        )
        return next(end for end in ends if end > moment)


def at_wall_time(day: date, wall: time, zone: ZoneInfo) -> datetime:
    """A time that a clock change skips comes an hour later by the new clock."""
    return datetime.combine(day, wall, zone).astimezone(UTC)
