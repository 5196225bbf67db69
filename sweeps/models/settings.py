"""Settings that people override in Django admin. A missing row or empty field means the default."""

from datetime import datetime, timedelta
from hashlib import sha256

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

LONGEST_INTERVAL = timedelta(days=7)
MOST_CALLS = 100

_AT_LEAST_ONE = [MinValueValidator(1)]
_PERIOD = [MinValueValidator(timedelta(0)), MaxValueValidator(timedelta(days=36500))]


class Schedule(models.Model):
    RESUMED = {"enabled": True, "pause_reason": "", "paused_by": "", "paused_until": None}

    sweep = models.CharField(primary_key=True, max_length=64, editable=False)
    enabled = models.BooleanField(default=True, help_text="Turned off, the sweep is paused.")
    pause_reason = models.CharField("why it is paused", max_length=2000, blank=True)
    paused_by = models.TextField(blank=True, editable=False)
    paused_until = models.DateTimeField(
        null=True, blank=True, help_text="In UTC. With none, a pause lasts until somebody ends it."
    )
    minutes = models.PositiveIntegerField(
        "interval in minutes",
        null=True,
        blank=True,
        validators=[*_AT_LEAST_ONE, MaxValueValidator(LONGEST_INTERVAL // timedelta(minutes=1))],
    )
    # When a pause last ended or the interval changed. Lateness is counted from here.
    restarted_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["sweep"]

    def __str__(self) -> str:
        return self.sweep

    @property
    def pause_digest(self) -> str:
        """Identifies this pause, to tell it from a later pause."""
        pause = (self.paused_by, self.pause_reason, str(self.paused_until))
        return sha256(ascii(pause).encode()).hexdigest()[:16]

    def is_paused(self, now: datetime) -> bool:
        return not (self.enabled or (self.paused_until and self.paused_until <= now))


class PassSetting(models.Model):
    class Mode(models.TextChoices):
        LIVE = "live"
        OBSERVING = "observing"
        PAUSED = "paused"

    name = models.CharField(primary_key=True, max_length=200, editable=False)
    mode = models.CharField(
        max_length=16,
        choices=Mode,
        default=Mode.LIVE,
        help_text="An observing pass counts what is due, but changes and sends nothing.",
    )
    after = models.DurationField(
        "grace period",
        null=True,
        blank=True,
        validators=_PERIOD,
        help_text="How long past its time a record is left alone.",
    )
    limit = models.PositiveIntegerField(
        null=True, blank=True, validators=_AT_LEAST_ONE, help_text="Records tried per run."
    )
    limit_per_workspace = models.PositiveIntegerField(
        null=True, blank=True, validators=_AT_LEAST_ONE, help_text="The same, for each workspace."
    )
    attempts = models.PositiveSmallIntegerField(
        null=True, blank=True, validators=_AT_LEAST_ONE, help_text="Failures before parking."
    )
    concurrency = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[*_AT_LEAST_ONE, MaxValueValidator(MOST_CALLS)],
        help_text="Calls to its service that may be under way at once.",
    )
    rate = models.PositiveIntegerField(
        null=True, blank=True, validators=_AT_LEAST_ONE, help_text="Calls per second, at most."
    )
    brake_floor = models.PositiveIntegerField(
        null=True, blank=True, help_text="Up to this many due records never trip the brake."
    )
    stranded_after = models.DurationField(
        null=True,
        blank=True,
        validators=_PERIOD,
        help_text="A record due for longer than this is stranded.",
    )
    waiting_limit = models.DurationField(
        null=True,
        blank=True,
        validators=_PERIOD,
        help_text="A record that the pass keeps postponing for longer than this is stranded.",
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
