from django.db import models
from django.db.models import F, Q
from django.urls import reverse

from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class Stock(Owned):
    sku = models.CharField(max_length=NAME_LENGTH)
    on_hand = models.PositiveIntegerField(default=0)
    reserved = models.PositiveIntegerField(default=0)
    # The stock is a pool of vouchers, and `on_hand` is the number of them not yet issued.
    pooled = models.BooleanField(default=False)
    supplier = models.CharField(max_length=NAME_LENGTH, blank=True)
    grant_days = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        verbose_name = "stock item"
        verbose_name_plural = "stock"
        constraints = [
            unique_ref("stock", "sku"),
            models.CheckConstraint(
                condition=Q(reserved__lte=F("on_hand")), name="commerce_stock_not_oversold"
            ),
        ]

    def __str__(self) -> str:
        return self.sku

    def get_absolute_url(self) -> str:
        return reverse("commerce:stock_item", args=[self.pk])

    @property
    def available(self) -> int:
        return self.on_hand - self.reserved


class VoucherStatus(models.TextChoices):
    AVAILABLE = "available"
    RESERVED = "reserved"
    ISSUED = "issued"


class Voucher(Owned):
    Status = VoucherStatus

    stock = models.ForeignKey(Stock, models.PROTECT, related_name="vouchers", db_index=False)
    code = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.AVAILABLE)
    hold = models.ForeignKey(
        "commerce.Hold", models.PROTECT, null=True, blank=True, related_name="vouchers"
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["stock", "code"], name="commerce_voucher_code"),
            one_of("voucher", "status", VoucherStatus),
        ]
        indexes = [
            # Read by `reserve_holds`.
            models.Index(
                fields=["stock", "id"],
                condition=Q(status="available"),
                name="commerce_voucher_free",
            )
        ]

    def __str__(self) -> str:
        return f"Voucher {self.pk}"  # Never the code, which is a secret worth money.
