from django.db import models
from django.db.models import Q

from commerce.models.orders import Order, OrderPart
from sweeps.toolkit.models import NAME_LENGTH, one_of


class BillKind(models.TextChoices):
    INVOICE = "invoice"
    INSTALLMENT = "installment"


class BillStatus(models.TextChoices):
    SCHEDULED = "scheduled"
    ACCEPTED = "accepted"
    REFUSED = "refused"


class Bill(OrderPart):
    """An order's one invoice, which the buyer pays, or one of its installments, which we charge.

    Charging an installment creates a payment whose `ref` is the installment's `key`.
    """

    Kind = BillKind
    Status = BillStatus

    order = models.ForeignKey(Order, models.PROTECT, related_name="bills")
    kind = models.CharField(max_length=16, choices=Kind)
    status = models.CharField(max_length=16, choices=Status, default=Status.SCHEDULED)
    amount = models.PositiveBigIntegerField()
    due_at = models.DateTimeField()
    retry_at = models.DateTimeField(null=True, blank=True)
    approved = models.BooleanField(default=False)  # A person has approved the next attempt.
    refusals = models.PositiveSmallIntegerField(default=0)
    key = models.CharField(max_length=NAME_LENGTH, blank=True)  # Of the latest attempt.
    sent_at = models.DateTimeField(null=True, blank=True)  # Cleared if that attempt is refused.
    provider_ref = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [
            one_of("bill", "kind", BillKind),
            one_of("bill", "status", BillStatus),
            models.UniqueConstraint(
                fields=["order"], condition=Q(kind="invoice"), name="commerce_one_invoice"
            ),
        ]
        indexes = [
            # Read by `recover_billing`.
            models.Index(
                fields=["workspace", "due_at", "id"],
                condition=Q(status="scheduled"),
                name="commerce_bill_scheduled",
            ),
            # Read by `match_provider_notices`.
            models.Index(fields=["provider_ref"], name="commerce_bill_provider"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.order}"
