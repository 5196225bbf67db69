from django.db import models
from django.db.models import Q
from django.urls import reverse

from commerce.models.stock import Stock
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class CartStatus(models.TextChoices):
    OPEN = "open"
    ABANDONED = "abandoned"
    ORDERED = "ordered"


class Cart(Owned):
    Status = CartStatus

    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [unique_ref("cart"), one_of("cart", "status", CartStatus)]
        indexes = [
            # Read by `abandon_expired_carts`.
            models.Index(
                fields=["workspace", "expires_at", "id"],
                condition=Q(status="open"),
                name="commerce_cart_expiring",
            )
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("commerce:cart", args=[self.pk])


class CartItem(Owned):
    cart = models.ForeignKey(Cart, models.PROTECT, related_name="items")
    stock = models.ForeignKey(Stock, models.PROTECT, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField()  # 0 once the item is removed from the cart.
    stale = models.BooleanField(default=False)  # Its hold ended while the cart was still open.

    def __str__(self) -> str:
        return f"{self.quantity} of {self.stock}"
