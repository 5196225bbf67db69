from datetime import datetime

from django.db import models
from django.db.models import F, Q

from commerce.models.orders import Order, OrderPart
from sweeps.models.owned import NAME_LENGTH, one_of, unique_ref


class PaymentStatus(models.TextChoices):
    PENDING = "pending"
    UNCERTAIN = "uncertain"
    AUTHORIZED = "authorized"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Payment(OrderPart):
    Status = PaymentStatus

    IN_FLIGHT = (Status.PENDING, Status.UNCERTAIN)
    RECEIVED = (Status.AUTHORIZED, Status.SUCCEEDED)
    UNSETTLED = (*IN_FLIGHT, Status.AUTHORIZED)
    HAS_MONEY = Q(status=Status.SUCCEEDED, refunded__lt=F("amount"))

    order = models.ForeignKey(Order, models.PROTECT, related_name="payments")
    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status)
    amount = models.PositiveBigIntegerField()  # In its order's currency.
    refunded = models.PositiveBigIntegerField(default=0)
    at = models.DateTimeField()
    provider_ref = models.CharField(max_length=255, blank=True)
    capture_before = models.DateTimeField(null=True, blank=True)
    check_at = models.DateTimeField(null=True, blank=True)  # Set while a look-up is wanted.
    cancelling = models.BooleanField(default=False)  # We have asked to cancel its authorization.
    disputed = models.BooleanField(default=False)

    class Meta:
        constraints = [
            unique_ref("payment"),
            one_of("payment", "status", PaymentStatus),
            models.CheckConstraint(
                condition=Q(refunded__lte=F("amount")), name="commerce_refund_within_payment"
            ),
        ]
        indexes = [
            # Read by the passes over payments, none of which wants the finished ones.
            models.Index(
                fields=["workspace", "at", "id"],
                condition=Q(status__in=["pending", "uncertain", "authorized"]),
                name="commerce_payment_unsettled",
            ),
            models.Index(
                fields=["check_at"],
                condition=Q(check_at__isnull=False),
                name="commerce_payment_to_check",
            ),
            # Read by `match_provider_notices`.
            models.Index(fields=["provider_ref"], name="commerce_payment_provider"),
        ]

    def __str__(self) -> str:
        return self.ref

    def can_become(self, status: str, at: datetime) -> bool:
        """Reports arrive out of order, so a payment only moves forward. Succeeded is final."""
        if self.status in self.IN_FLIGHT:
            return status not in (self.status, PaymentStatus.PENDING)
        if self.status == PaymentStatus.AUTHORIZED:
            return status not in (self.status, *self.IN_FLIGHT)
        if self.status == PaymentStatus.SUCCEEDED:
            return False
        # A buyer may try a declined payment again. An older authorization is stale news.
        return status == PaymentStatus.SUCCEEDED or (status in self.RECEIVED and at > self.at)


class AdjustmentKind(models.TextChoices):
    REFUND = "refund"
    CREDIT = "credit"


class AdjustmentStatus(models.TextChoices):
    IN_PROGRESS = "in_progress"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Adjustment(OrderPart):
    """Money on its way back to the buyer. It counts as refunded only once it has succeeded."""

    Kind = AdjustmentKind
    Status = AdjustmentStatus

    order = models.ForeignKey(Order, models.PROTECT, related_name="adjustments")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="adjustments")
    ref = models.CharField(max_length=NAME_LENGTH)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.REFUND)
    status = models.CharField(max_length=16, choices=Status, default=Status.IN_PROGRESS)
    amount = models.PositiveBigIntegerField()
    # The provider may report this refund in the payment's total before we hear that it succeeded.
    refunded_before = models.PositiveBigIntegerField()
    created_at = models.DateTimeField()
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

    def __str__(self) -> str:
        return self.ref
