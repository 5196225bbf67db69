"""What a workspace's administrator decides: the kinds of item, and whether people are reminded."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator
from django.db import models
from django.urls import reverse

from attention import targets
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref
from sweeps.toolkit.text import format_period

LONGEST_PERIOD = timedelta(days=365)
SHORTEST_REPEAT = timedelta(minutes=15)  # The sweep plans no more often than this.
MOST_OVERDUE_REMINDERS = 20


def validate_period(period: timedelta) -> None:
    if period > LONGEST_PERIOD:
        raise ValidationError(f"It can be at most {format_period(LONGEST_PERIOD)}.")


def validate_repeat(period: timedelta) -> None:
    validate_period(period)
    if period < SHORTEST_REPEAT:
        raise ValidationError(f"It must be at least {format_period(SHORTEST_REPEAT)}.")


_AT_MOST = MaxValueValidator(MOST_OVERDUE_REMINDERS)


class Severity(models.TextChoices):
    """From least to most severe."""

    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"


class Kind(Owned):
    name = models.CharField(max_length=NAME_LENGTH, help_text="Records name the kind by this.")
    severity = models.CharField(max_length=16, choices=Severity, default=Severity.WARNING)
    retired = models.BooleanField(
        default=False, help_text="Its open items are closed, and no new one can be raised."
    )
    escalate_after = models.DurationField(
        null=True,
        blank=True,
        validators=[validate_period],
        help_text="How long an item may be overdue and unacknowledged, such as 4 hours.",
    )
    escalate_to = models.CharField(
        max_length=targets.LENGTH, blank=True, help_text="Who is then added to its audience."
    )
    # Suggestions only: they send nothing while the workspace's policy is off.
    remind_before = models.DurationField(null=True, blank=True, validators=[validate_period])
    remind_every = models.DurationField(null=True, blank=True, validators=[validate_repeat])
    overdue_reminders = models.PositiveSmallIntegerField(
        null=True, blank=True, validators=[_AT_MOST]
    )

    class Meta:
        constraints = [unique_ref("kind", "name"), one_of("kind", "severity", Severity)]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        chosen = {"show": "all", "workspace": self.workspace.slug, "kind": self.name}
        return reverse("attention:inbox", query=chosen)

    def is_more_severe_than(self, other: "Kind") -> bool:
        return Severity.values.index(self.severity) > Severity.values.index(other.severity)

    def clean(self) -> None:
        if self.escalate_to and self.escalate_after is None:
            raise ValidationError({"escalate_after": "An escalation needs a delay. It may be 0."})
        if self.escalate_after is not None and not self.escalate_to:
            raise ValidationError({"escalate_to": "An escalation needs somebody to go to."})


class Policy(Owned):
    """A workspace's reminder settings. Without an enabled policy, no reminder is sent."""

    enabled = models.BooleanField(
        "send reminders",
        default=False,
        help_text="By email. Each person can then also ask for a digest and for quiet hours.",
    )
    remind_before = models.DurationField(
        default=timedelta(days=1),
        validators=[validate_period],
        help_text="One reminder goes this long before an item is due. For none, write 0 hours.",
    )
    remind_every = models.DurationField(
        default=timedelta(days=1),
        validators=[validate_repeat],
        help_text="The time between reminders of an overdue item.",
    )
    overdue_reminders = models.PositiveSmallIntegerField(
        default=3, validators=[_AT_MOST], help_text="How many. The first goes when it falls due."
    )
    follow_suggestions = models.BooleanField(
        default=True, help_text="Where a kind suggests other figures, use those."
    )

    class Meta:
        verbose_name = "reminder policy"
        verbose_name_plural = "reminder policies"
        constraints = [models.UniqueConstraint(fields=["workspace"], name="attention_one_policy")]

    def __str__(self) -> str:
        return f"Reminders in {self.workspace}"

    def get_absolute_url(self) -> str:
        chosen = {"show": "unaddressed", "workspace": self.workspace.slug}
        return reverse("attention:inbox", query=chosen)
