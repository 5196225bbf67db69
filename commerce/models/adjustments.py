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
    DUPLICATE = "duplicate"  # It repeats another refund, so it counts for nothing.


class Adjustment(OrderPart):
    """Money on its way back to the buyer. It counts as refunded only while it has succeeded."""

    Kind = AdjustmentKind
    Status = AdjustmentStatus

    order = models.ForeignKey(Order, models.PROTECT, related_name="adjustments")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="adjustments")
    ref = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.REFUND)
    status = models.CharField(max_length=16, choices=Status, default=Status.IN_PROGRESS)
    amount = models.PositiveBigIntegerField()
    outside = models.BooleanField(default=False)  # The provider had no part in it: cash, say.
    restock = models.JSONField(default=list, blank=True)  # Each `sku` and `quantity` put back.
    # The provider may report this refund in the payment's total before we hear that it succeeded.
    refunded_before = models.PositiveBigIntegerField()
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    send_at = models.DateTimeField(null=True, blank=True)  # Set if it is to go without delay.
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
            models.Index(fields=["provider_ref"], name="commerce_adjustment_provider")
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def is_at_provider(self) -> bool:
        """Whether the provider's total of refunds counts it."""
        return self.kind == AdjustmentKind.REFUND and not self.outside


class DebtChange(OrderPart):
    """A change to what an order owes for failed refunds, which none of its adjustments shows."""

    order = models.ForeignKey(Order, models.PROTECT, related_name="debt_changes")
    amount = models.BigIntegerField()  # Negative if it lowers the debt.
    at = models.DateTimeField()
    # It came from a payment's total of refunds, so a report may yet name the refund behind it.
    is_unexplained = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.amount:+} for {self.order}"
