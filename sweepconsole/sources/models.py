"""Our copy of the rows that match a rule, and where each rule's scan stands."""

from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse

from sweepconsole.sources.rules import values
from sweeps.models.owned import Owned, one_of

OPEN = Q(closed_at__isnull=True)
UNAPPROVED = Q(needs_approval=True, approved_at=None)
TO_APPROVE = OPEN & UNAPPROVED & (Q(payment="confirmed") | Q(ask_at=None))


class Scan(Owned):
    """One row per rule, from its first scan until it leaves the file."""

    rule = models.CharField(max_length=200)  # As `source.rule`.
    digest = models.CharField(max_length=64, blank=True)  # Of the rule that its findings are from.
    next_at = models.DateTimeField()  # When a process that has the rule should scan again.
    finished_at = models.DateTimeField(null=True)
    # Where a scan that ran out of time goes on. See `scanning.Position`.
    position = models.JSONField(null=True)

    class Meta:
        verbose_name = "rule"
        constraints = [
            models.UniqueConstraint(fields=["rule", "workspace"], name="sources_one_scan")
        ]

    def __str__(self) -> str:
        return self.rule

    def get_absolute_url(self) -> str:
        return reverse("sources:sources")


class Status(models.TextChoices):
    OPEN = "open"
    REPAIRED = "repaired"
    CLEARED = "cleared"  # The row stopped matching by other means.
    REPLACED = "replaced"  # The row or the rule changed. If it still matches, it is found anew.


class Finding(Owned):
    """One row, for as long as it matches one version of one rule.

    What a person approves never changes: the finding is replaced instead. So an approval, a brake's
    release and a bulk action's list cannot outlive what they were about.
    """

    class Payment(models.TextChoices):
        CONFIRMED = "confirmed"  # It is what the rule asks for.
        UNCONFIRMED = "unconfirmed"
        DOUBTFUL = "doubtful"  # Refunded, disputed, or for another amount.

    rule = models.CharField(max_length=200)
    digest = models.CharField(max_length=64)
    key = models.TextField()  # The same for each finding of one row.
    ref = models.TextField()
    packed = models.TextField()  # The columns that the rule names. See `rules.values`.
    amount = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)
    found_at = models.DateTimeField()
    due_at = models.DateTimeField()

    payment = models.CharField(max_length=16, choices=Payment, blank=True)
    payment_note = models.TextField(blank=True)
    asked_at = models.DateTimeField(null=True)
    ask_at = models.DateTimeField(null=True)

    needs_approval = models.BooleanField(default=False)
    approved_at = models.DateTimeField(null=True)
    approved_by = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)  # The application accepted a repair, to do later.

    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    closed_at = models.DateTimeField(null=True)
    conditions = models.JSONField(null=True)  # Which of them held, when it was cleared.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["rule", "key", "workspace"], condition=OPEN, name="sources_one_open_finding"
            ),
            one_of("finding", "status", Status),
        ]
        indexes = [
            # Read by a rule's passes.
            models.Index(
                fields=["rule", "due_at", "id"], condition=OPEN, name="sources_finding_due"
            ),
            # Read to tell whether a row was repaired before, and by a finding's page.
            models.Index(fields=["rule", "key"], condition=~OPEN, name="sources_finding_earlier"),
            # Read by `prune_findings`.
            models.Index(fields=["closed_at"], condition=~OPEN, name="sources_finding_closed"),
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("sources:finding", args=[self.pk])

    @property
    def source_name(self) -> str:
        return self.rule.partition(".")[0]

    @property
    def rule_name(self) -> str:
        return self.rule.partition(".")[2]

    @property
    def columns(self) -> dict[str, Any]:
        found: dict[str, Any] = values.unpack(self.packed)
        return found
