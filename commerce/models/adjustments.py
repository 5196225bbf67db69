from django.db import models
from django.db.models import Q

from commerce.models.orders import Order, OrderPart
from commerce.models.payments import Payment
from sweeps.toolkit.models import NAME_LENGTH, one_of, unique_ref


class AdjustmentKind(models.TextChoices):
    REFUND = "refund"
    CREDIT = "credit"


class AdjustmentStatus(models.TextChoices):
    IN_PROGRESS = "in_progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DUPLICATE = "duplicate"  # A second record of another refund, so it is not counted.


class Adjustment(OrderPart):
    """A refund or a credit to the buyer. It counts as refunded only while it is `succeeded`."""

    Kind = AdjustmentKind
    Status = AdjustmentStatus

    order = models.ForeignKey(Order, models.PROTECT, related_name="adjustments")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="adjustments")
    ref = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.REFUND)
    status = models.CharField(max_length=16, choices=Status, default=Status.IN_PROGRESS)
    amount = models.PositiveBigIntegerField()
    outside = models.BooleanField(default=False)  # Not paid through the provider, e.g. in cash.
    restock = models.JSONField(default=list, blank=True)  # The `sku` and `quantity` of each return.
    # The payment's `refunded` before this one, since a later total may already include this one.
    refunded_before = models.PositiveBigIntegerField()
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    send_at = models.DateTimeField(null=True, blank=True)  # Set to send it without the usual wait.
    key = models.CharField(max_length=NAME_LENGTH, blank=True)
    sent_at = models.DateTimeField(null=True, blank=True)
    provider_ref = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [
            unique_ref("adjustment"),
            one_of("adjustment", "kind", AdjustmentKind),
            one_of("adjustment", "status", AdjustmentStatus),
            # Also the index that `resume_stale_adjustments` reads.
            models.UniqueConstraint(
                fields=["payment"],
                condition=Q(status="in_progress"),
                name="commerce_one_adjustment_at_a_time",
            ),
        ]
        indexes = [
            # Read for each report with a `provider_ref`.
            models.Index(fields=["provider_ref"], name="commerce_adjustment_provider"),
            # Read by the Money page, and by the API's list.
            models.Index(
                fields=["workspace", "ended_at", "created_at"], name="commerce_adjustment_by_date"
            ),
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def is_at_provider(self) -> bool:
        """Whether the provider's total of refunds includes this adjustment."""
        return self.kind == AdjustmentKind.REFUND and not self.outside


class DebtChange(OrderPart):
    """A change to an order's `refunds_owed` that no adjustment records, such as a write-off."""

    order = models.ForeignKey(Order, models.PROTECT, related_name="debt_changes")
    amount = models.BigIntegerField()  # Negative if it lowers the debt.
    at = models.DateTimeField()
    # Inferred from a change in a payment's refund total. A later report may name the refund.
    is_unexplained = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.amount:+} for {self.order}"


class Correction(OrderPart):
    """A row of the Money page that keeps an earlier day's figure as it was. It moves no money."""

    order = models.ForeignKey(Order, models.PROTECT, related_name="+")
    figure = models.CharField(max_length=16)
    amount = models.BigIntegerField()
    at = models.DateTimeField()
    ref = models.CharField(max_length=NAME_LENGTH, blank=True)  # Of the payment or the refund.
    provider_ref = models.CharField(max_length=255, blank=True)
    note = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["workspace", "at"], name="commerce_correction_by_date")]

    def __str__(self) -> str:
        return f"{self.amount:+} {self.figure} for {self.order}"
