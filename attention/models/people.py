"""Who holds which responsibility, and when each person wants mail."""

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
    """One person's mail settings, for all their workspaces. Times are local to their zone."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    time_zone = models.CharField(max_length=64, blank=True, validators=[validate_time_zone])
    quiet_from = models.TimeField(null=True, blank=True)
    quiet_until = models.TimeField(null=True, blank=True)
    digest_at = models.TimeField(null=True, blank=True)
    digest_since = models.DateTimeField(default=timezone.now)  # No digest is planned before this.

    def __str__(self) -> str:
        return f"Preferences of {self.user}"

    def clean(self) -> None:
        if (self.quiet_from is None) != (self.quiet_until is None):
            missing = "quiet_from" if self.quiet_from is None else "quiet_until"
            raise ValidationError({missing: "Quiet hours need both a start and an end."})
        if self.quiet_from is not None and self.quiet_from == self.quiet_until:
            message = "The quiet window is empty: it ends when it starts."
            raise ValidationError({"quiet_until": message})
        if self.digest_at is not None and self.is_quiet(self.digest_at):
            raise ValidationError({"digest_at": "That is within your quiet hours."})

    def zone(self, default_zone: ZoneInfo) -> ZoneInfo:
        return ZoneInfo(self.time_zone) if self.time_zone else default_zone

    def is_quiet(self, wall: time) -> bool:
        start, end = self.quiet_from, self.quiet_until
        if start is None or end is None:
            return False
        return start <= wall < end if start < end else not end <= wall < start

    def after_quiet_hours(self, moment: datetime, default_zone: ZoneInfo) -> datetime:
        """Return `moment`, or the end of the quiet hours if it falls within them."""
        zone = self.zone(default_zone)
        local = moment.astimezone(zone)
        if self.quiet_until is None or not self.is_quiet(local.time()):
            return moment
        # When clocks go back, the end time occurs twice, and the second may be the next.
        ends = (
            at_wall_time(local.date() + timedelta(days), self.quiet_until.replace(fold=fold), zone)
            for days in (0, 1)
            for fold in (0, 1)
        )
        return next(end for end in ends if end > moment)


def at_wall_time(day: date, wall: time, zone: ZoneInfo) -> datetime:
    """Convert a local time to UTC. A time that a clock change skips becomes an hour later."""
    return datetime.combine(day, wall, zone).astimezone(UTC)
