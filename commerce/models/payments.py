from django.db import models
from django.db.models import F, Q

from commerce.models.orders import Order, OrderPart
from sweeps.toolkit.models import NAME_LENGTH, connection_link, one_of, unique_ref


class PaymentStatus(models.TextChoices):
    PENDING = "pending"
    UNCERTAIN = "uncertain"
    AUTHORIZED = "authorized"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DUPLICATE = "duplicate"  # Another payment has the same `provider_ref`, so it is not counted.


class Dispute(models.TextChoices):
    INQUIRY = "inquiry"
    OPEN = "open"
    WON = "won"
    LOST = "lost"


class Payment(OrderPart):
    """The latest known state of a payment. Amounts are in the order's currency.

    The status, refunds and dispute each have a timestamp, so an old report cannot undo a newer one.
    """

    Status = PaymentStatus
    Dispute = Dispute

    IN_FLIGHT = (Status.PENDING, Status.UNCERTAIN)
    RECEIVED = (Status.AUTHORIZED, Status.SUCCEEDED)
    UNSETTLED = (*IN_FLIGHT, Status.AUTHORIZED)
    ENDED = (Status.FAILED, Status.CANCELLED)
    UNDECIDED = (Dispute.INQUIRY, Dispute.OPEN)
    DISPUTED = (*UNDECIDED, Dispute.LOST)

    HAS_MONEY = Q(
        ~Q(dispute__in=UNDECIDED),
        status=Status.SUCCEEDED,
        amount__gt=F("refunded") + F("charged_back"),
    )
    # A value of `doubt` that a later lookup clears, with no help from a person.
    BEING_REFUNDED = "The provider is making a refund of it that we did not ask for."
    IN_DOUBT = ~Q(doubt="") | Q(check_at__isnull=False)

    order = models.ForeignKey(Order, models.PROTECT, related_name="payments")
    ref = models.CharField(max_length=NAME_LENGTH)
    connection = connection_link()
    provider_ref = models.CharField(max_length=255, blank=True)
    # The provider's own id, if not `provider_ref`: for example, a checkout session's payment.
    provider_id = models.CharField(max_length=255, blank=True)

    status = models.CharField(max_length=16, choices=Status)
    amount = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    undated = models.BooleanField(default=False)  # `at` is when we learned the status.
    repeated_at = models.DateTimeField(null=True, blank=True)  # Latest report of the same status.
    returned_at = models.DateTimeField(null=True, blank=True)  # When it failed after succeeding.
    capture_before = models.DateTimeField(null=True, blank=True)
    cancelling = models.BooleanField(default=False)  # We have asked to cancel its authorization.
    recovered = models.BooleanField(default=False)  # A sweep was the first to see it succeed.

    refunded = models.PositiveBigIntegerField(default=0)  # With credits and outside refunds.
    provider_refunded = models.PositiveBigIntegerField(null=True, blank=True)
    refunds_at = models.DateTimeField(null=True, blank=True)  # When either total last changed.
    total_at = models.DateTimeField(null=True, blank=True)  # Date of the shop's newest total.
    bounced_at = models.DateTimeField(null=True, blank=True)  # When a counted refund last failed.

    dispute = models.CharField(max_length=16, choices=Dispute, blank=True)  # The latest one.
    dispute_ref = models.CharField(max_length=255, blank=True)
    dispute_at = models.DateTimeField(null=True, blank=True)
    charged_back = models.PositiveBigIntegerField(default=0)  # What lost disputes took.

    read_at = models.DateTimeField(null=True, blank=True)  # When the provider was last asked.
    doubt = models.TextField(blank=True)  # Why the status cannot be relied on, if it cannot.
    check_at = models.DateTimeField(null=True, blank=True)  # Set while a lookup is requested.
    recheck_at = models.DateTimeField(null=True, blank=True)  # The next routine lookup.

    class Meta:
        constraints = [
            unique_ref("payment"),
            one_of("payment", "status", PaymentStatus),
            models.CheckConstraint(
                condition=Q(dispute__in=["", *Dispute.values]), name="commerce_payment_dispute"
            ),
            models.CheckConstraint(
                condition=Q(refunded__lte=F("amount")), name="commerce_refund_within_payment"
            ),
            models.UniqueConstraint(
                fields=["workspace", "provider_ref"],
                condition=~Q(provider_ref="") & ~Q(status="duplicate"),
                name="commerce_payment_counts_once",
            ),
        ]
        indexes = [
            # Read by the passes over unsettled payments.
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
            # Read by `reread_settled_payments`.
            models.Index(
                fields=["workspace", "recheck_at", "id"],
                condition=Q(recheck_at__isnull=False),
                name="commerce_payment_to_reread",
            ),
            # Read by `watch_doubted_payments`.
            models.Index(
                fields=["workspace"], condition=~Q(doubt=""), name="commerce_payment_doubted"
            ),
            # Read by `match_provider_notices`, and for each report with a `provider_ref`.
            models.Index(fields=["provider_ref"], name="commerce_payment_provider"),
            models.Index(fields=["provider_id"], name="commerce_payment_provider_id"),
            # Read by the Money page. The first is also for the API's list, and for `reconcile`.
            models.Index(fields=["workspace", "at", "id"], name="commerce_payment_by_date"),
            models.Index(
                fields=["workspace", "refunds_at", "at"],
                condition=Q(refunded__gt=0),
                name="commerce_payment_refunded",
            ),
            models.Index(
                fields=["workspace", "dispute_at", "at"],
                condition=~Q(dispute="") | Q(charged_back__gt=0),
                name="commerce_payment_disputed",
            ),
            models.Index(
                fields=["workspace", "returned_at"],
                condition=Q(returned_at__isnull=False),
                name="commerce_payment_returned",
            ),
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def disputed(self) -> bool:
        return self.dispute in self.DISPUTED

    @property
    def left(self) -> int:
        """The amount that has not been refunded or charged back."""
        return max(self.amount - self.refunded - self.charged_back, 0)
