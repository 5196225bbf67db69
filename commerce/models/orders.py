from django.db import models
from django.db.models import Q
from django.urls import reverse

from commerce.models.stock import Stock
from sweeps.toolkit.models import NAME_LENGTH, Owned, connection_link, one_of, unique_ref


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
    LAPSED = "window_expired"  # The `void_reason` that a sweep gives. A late payment undoes it.

    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.INITIATED)
    terms = models.CharField(max_length=16, choices=Terms, default=Terms.PAY_NOW)
    currency = models.CharField(max_length=3)
    total = models.PositiveBigIntegerField()  # In minor units, like every amount.
    deposit = models.PositiveBigIntegerField(null=True, blank=True)
    customer = models.TextField(blank=True)
    metadata = models.JSONField(default=dict, blank=True)
    created_at = models.DateTimeField()
    pay_by = models.DateTimeField(null=True, blank=True)  # None means that it never lapses.
    voided_at = models.DateTimeField(null=True, blank=True)
    voided_by = models.TextField(blank=True)
    void_reason = models.TextField(blank=True)
    released_at = models.DateTimeField(null=True, blank=True)  # Set while its stock is released.
    unconfirmed = models.BooleanField(default=False)  # It was `initiated` when it was flagged.
    # Digests of the totals and lines that were amended away, so a re-import cannot bring them back.
    amended_from = models.JSONField(default=list, blank=True)
    external = models.BooleanField(default=False)  # Another system runs it, and may ship it.
    # Lines that hold no stock, each with a `sku`, a `quantity` and whether it was `delivered`.
    unstocked_lines = models.JSONField(default=list, blank=True)

    refunds_owed = models.PositiveBigIntegerField(default=0)  # Computed by `facts.debts`.
    written_off = models.PositiveBigIntegerField(default=0)  # What we owed, and chose not to pay.
    written_off_at = models.DateTimeField(null=True, blank=True)  # The latest write-off.
    surplus_written_off = models.PositiveBigIntegerField(default=0)  # The part from overpayment.
    waived = models.PositiveBigIntegerField(default=0)  # A shortfall that a person accepted.

    cleared_at = models.DateTimeField(null=True, blank=True)  # When someone last let it proceed.
    fulfill_at = models.DateTimeField(null=True, blank=True)  # Set to fulfill it without waiting.
    fulfillment_key = models.CharField(max_length=NAME_LENGTH, blank=True)
    unsent_tries = models.PositiveIntegerField(default=0)  # Attempts known to have sent nothing.
    # Set from the first call to the fulfillment service until its outcome is known.
    fulfillment_sent_at = models.DateTimeField(null=True, blank=True)
    fulfillment_connection = connection_link()
    fulfilled_at = models.DateTimeField(null=True, blank=True)

    billed = models.BooleanField(default=False)  # The order is billed through Accounting.
    billing_connection = connection_link()
    billing_account = models.CharField(max_length=NAME_LENGTH, blank=True)
    # The "mirror": the balance that Accounting last reported, when, and when to look it up again.
    balance = models.PositiveBigIntegerField(null=True, blank=True)
    balance_at = models.DateTimeField(null=True, blank=True)
    balance_due_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            unique_ref("order"),
            one_of("order", "status", OrderStatus),
            one_of("order", "terms", Terms),
        ]
        indexes = [
            # Read by `void_elapsed_orders`, and by the passes that fulfill and release orders.
            models.Index(
                fields=["workspace", "pay_by", "id"],
                condition=Q(status__in=["initiated", "pending"]),
                name="commerce_order_elapsing",
            ),
            # Read by `watch_stalled_orders`.
            models.Index(
                fields=["workspace"],
                condition=Q(status="needs_attention"),
                name="commerce_order_flagged",
            ),
            # Read by `refresh_stale_mirrors`.
            models.Index(
                fields=["workspace", "balance_due_at", "id"],
                condition=Q(balance_due_at__isnull=False),
                name="commerce_order_mirrored",
            ),
            # Read by the Money page.
            models.Index(
                fields=["workspace", "voided_at"],
                condition=Q(void_reason="window_expired"),
                name="commerce_order_lapsed",
            ),
            models.Index(
                fields=["workspace", "released_at"],
                condition=Q(released_at__isnull=False),
                name="commerce_order_released",
            ),
            models.Index(
                fields=["workspace"],
                condition=Q(written_off__gt=0),
                name="commerce_order_written_off",
            ),
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("commerce:order", args=[self.pk])


class OrderPart(Owned):
    """A record that is shown on its order's page, and changed only under its order's lock."""

    order_id: int

    class Meta:
        abstract = True

    def get_absolute_url(self) -> str:
        return reverse("commerce:order", args=[self.order_id])

    @property
    def order_row(self) -> models.QuerySet[Order]:
        return Order.objects.filter(pk=self.order_id)


class Obligation(models.TextChoices):
    BLOCKED = "blocked"
    READY = "ready"
    FULFILLED = "fulfilled"
    CANCELLED = "cancelled"


class OrderLine(OrderPart):
    Obligation = Obligation

    order = models.ForeignKey(Order, models.PROTECT, related_name="lines")
    stock = models.ForeignKey(Stock, models.PROTECT, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField()  # 0 once removed. The ledger still refers to the line.
    # What the line still owes the buyer.
    obligation = models.CharField(max_length=16, choices=Obligation, default=Obligation.BLOCKED)
    stale_at = models.DateTimeField(null=True, blank=True)  # When `obligation` became outdated.

    class Meta:
        indexes = [
            # Read by `evaluate_stale_obligations`.
            models.Index(
                fields=["workspace", "stale_at", "id"],
                condition=Q(stale_at__isnull=False),
                name="commerce_line_stale",
            )
        ]

    def __str__(self) -> str:
        return f"{self.quantity} of {self.stock}"
