from hashlib import sha256

from django.db import models
from django.db.models import Q
from django.urls import reverse

from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class GrantStatus(models.TextChoices):
    ACTIVE = "active"
    EXPIRED = "expired"


class Grant(Owned):
    """A holder's access until `valid_until`, or permanent access if that is None."""

    Status = GrantStatus

    ref = models.CharField(max_length=NAME_LENGTH)
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    holder = models.TextField()
    valid_until = models.DateTimeField(null=True, blank=True)
    sku = models.CharField(max_length=NAME_LENGTH, blank=True)  # What it gives access to.
    # Groups a holder's consecutive grants for one SKU. A hash, as a holder can be too long to
    # index.
    series = models.CharField(max_length=64, blank=True)
    valid_from = models.DateTimeField(null=True, blank=True)  # After earlier grants end.
    revoked_at = models.DateTimeField(null=True, blank=True)  # Its order's money was reversed.

    class Meta:
        constraints = [unique_ref("grant"), one_of("grant", "status", GrantStatus)]
        indexes = [
            # Read by `expire_grants`.
            models.Index(
                fields=["workspace", "valid_until", "id"],
                condition=Q(status="active"),
                name="commerce_grant_lapsing",
            ),
            # Read when an order grants access.
            models.Index(fields=["series"], name="commerce_grant_series"),
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return reverse("commerce:grant", args=[self.pk])

    @staticmethod
    def series_of(holder: str, sku: str) -> str:
        return sha256(f"{sku}\n{holder}".encode()).hexdigest() if sku else ""
