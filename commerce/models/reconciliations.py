"""Comparisons of a provider's export with our payments, and the differences that they find."""

from django.db import models
from django.urls import reverse

from commerce.models.payments import Payment
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class Outcome(models.TextChoices):
    MATCHED = "matched"
    DIFFERING = "differing"
    ONLY_THEIRS = "only_theirs", "Only theirs"
    ONLY_OURS = "only_ours", "Only ours"
    TOO_RECENT = "too_recent", "Too recent to judge"
    NO_MONEY = "no_money", "Holding no money"  # Such as a declined attempt that we never heard of.
    ELSEWHERE = "elsewhere", "In another workspace"
    REPEATED = "repeated", "Repeated rows"


DIFFERENT = (Outcome.DIFFERING, Outcome.ONLY_THEIRS, Outcome.ONLY_OURS)
LISTED = (*DIFFERENT, Outcome.TOO_RECENT)  # The other outcomes are only counted.


class Reconciliation(Owned):
    """The report on one export."""

    name = models.CharField(max_length=NAME_LENGTH)  # The file's.
    actor = models.TextField()
    at = models.DateTimeField(db_index=True)
    finished = models.BooleanField(default=False)
    # The export has the payments made from `since` to `until`, as they stood at `as_of`.
    since = models.DateTimeField()
    until = models.DateTimeField()
    as_of = models.DateTimeField()
    # By outcome: a `count`, and `amounts` by currency.
    totals = models.JSONField(default=dict, blank=True)
    opened = models.PositiveIntegerField(default=0)  # Exceptions.
    closed = models.PositiveIntegerField(default=0)
    resolved = models.PositiveIntegerField(default=0)  # Differences that a person had accepted.

    class Meta:
        indexes = [
            # Read by the Money page.
            models.Index(fields=["workspace", "id"], name="commerce_reconciliation_list")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("commerce:reconciliation", args=[self.pk])

    def count(self, *outcomes: str) -> int:
        return sum(self.totals[each]["count"] for each in outcomes if each in self.totals)

    @property
    def differences(self) -> int:
        return self.count(*DIFFERENT)

    @property
    def unexplained(self) -> int:
        return self.differences - self.resolved

    @property
    def unjudged(self) -> int:
        return self.count(Outcome.TOO_RECENT)


class Difference(Owned):
    """A payment on which the books disagree, or once did. It outlasts reports and exceptions.

    So a later export finds it again, and opens nothing unless its `signature` has changed.
    """

    EXCEPTION = "books_differ"

    key = models.CharField(max_length=255)  # Our payment's id, or else the id of their row.
    ref = models.CharField(max_length=255)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, blank=True, related_name="+")
    outcome = models.CharField(max_length=16, choices=Outcome)
    signature = models.TextField()  # What differs, without the wording.
    why = models.TextField()
    stake = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    theirs = models.JSONField(default=dict, blank=True)  # Their newest row, if they have one.
    as_of = models.DateTimeField()  # When that row was exported.
    our_state = models.TextField(blank=True)  # The payment's `STATE` when it was last compared.
    found_at = models.DateTimeField()
    agreed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [unique_ref("difference", "key"), one_of("difference", "outcome", Outcome)]
        indexes = [
            # Read by `compare_changed_payments`.
            models.Index(
                fields=["workspace", "id"],
                condition=models.Q(agreed_at=None),
                name="commerce_difference_standing",
            )
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("commerce:difference", args=[self.pk])


class Finding(Owned):
    """A line of a report: a difference, or a payment that was too recent to judge."""

    reconciliation = models.ForeignKey(Reconciliation, models.CASCADE, related_name="findings")
    outcome = models.CharField(max_length=16, choices=Outcome)
    provider_ref = models.CharField(max_length=255, blank=True)
    # Unindexed, since payments and differences are never deleted.
    payment = models.ForeignKey(
        Payment, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    difference = models.ForeignKey(
        Difference, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    at = models.DateTimeField()  # When the payment was made.
    why = models.TextField()
    stake = models.PositiveBigIntegerField()
    currency = models.CharField(max_length=3)
    resolved = models.BooleanField(default=False)  # A person had already accepted the difference.

    def __str__(self) -> str:
        return self.why
