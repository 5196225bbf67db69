from datetime import datetime

from django.db import models
from django.db.models import F, Q

from commerce.models.base import NAME_LENGTH, Owned, one_of, unique_ref
from commerce.models.stock import Stock


class OrderStatus(models.TextChoices):
    INITIATED = "initiated"
    PENDING = "pending"
    FULFILLED = "fulfilled"
    NEEDS_ATTENTION = "needs_attention"
    VOID = "void"


class Terms(models.TextChoices):
    PAY_NOW = "pay_now"
    DEPOSIT = "deposit"
    ON_ACCOUNT = "on_account"


class Order(Owned):
    Status = OrderStatus
    Terms = Terms

    UNDER_WAY = (Status.INITIATED, Status.PENDING)
    UNFINISHED = (*UNDER_WAY, Status.NEEDS_ATTENTION)
    LAPSED = "window_expired"  # The `void_reason` of a sweep's void, which a late payment undoes.

    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.INITIATED)
    terms = models.CharField(max_length=16, choices=Terms, default=Terms.PAY_NOW)
    currency = models.CharField(max_length=3)
    total = models.PositiveBigIntegerField()  # In minor units, like every amount.
    deposit = models.PositiveBigIntegerField(null=True, blank=True)
    customer = models.TextField(blank=True)
    metadata = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField()
    pay_by = models.DateTimeField(null=True, blank=True)  # With none, the order does not lapse.
    voided_at = models.DateTimeField(null=True, blank=True)
    voided_by = models.TextField(blank=True)
    void_reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            unique_ref("order"),
            one_of("order", "status", OrderStatus),
            one_of("order", "terms", Terms),
        ]
        indexes = [
            # Read by `void_elapsed_orders`.
            models.Index(
                fields=["workspace", "pay_by", "id"],
                condition=Q(status__in=["initiated", "pending"]),
                name="commerce_order_elapsing",
            )
        ]

    def __str__(self) -> str:
        return self.ref


class Obligation(models.TextChoices):
    BLOCKED = "blocked"
    READY = "ready"
    FULFILLED = "fulfilled"
    CANCELLED = "cancelled"


class OrderLine(Owned):
    Obligation = Obligation

    order = models.ForeignKey(Order, models.PROTECT, related_name="lines")
    stock = models.ForeignKey(Stock, models.PROTECT, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField()
    # What the line still owes the buyer.
    obligation = models.CharField(max_length=16, choices=Obligation, default=Obligation.BLOCKED)

    def __str__(self) -> str:
        return f"{self.quantity} of {self.stock}"


class PaymentStatus(models.TextChoices):
    PENDING = "pending"
    UNCERTAIN = "uncertain"
    AUTHORIZED = "authorized"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Payment(Owned):
    Status = PaymentStatus

    IN_FLIGHT = (Status.PENDING, Status.UNCERTAIN)
    RECEIVED = (Status.AUTHORIZED, Status.SUCCEEDED)

    order = models.ForeignKey(Order, models.PROTECT, related_name="payments")
    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status)
    amount = models.PositiveBigIntegerField()  # In its order's currency.
    refunded = models.PositiveBigIntegerField(default=0)
    at = models.DateTimeField()
    provider_ref = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [
            unique_ref("payment"),
            one_of("payment", "status", PaymentStatus),
            models.CheckConstraint(
                condition=Q(refunded__lte=F("amount")), name="commerce_refund_within_payment"
            ),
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
