from django.db import models
from django.db.models import Q

from sweeps.toolkit.models import NAME_LENGTH, Owned, unique_ref


class RequestKey(Owned):
    """An API request's idempotency key, and the stored answer once the request has completed."""

    key = models.CharField(max_length=NAME_LENGTH)
    fingerprint = models.CharField(max_length=64, blank=True)  # A hash of the request.
    expires_at = models.DateTimeField()  # When the key is freed, if its request never completes.
    completed_at = models.DateTimeField(null=True, blank=True, db_index=True)
    answer = models.JSONField(default=dict, blank=True)

    class Meta:
        constraints = [unique_ref("requestkey", "key")]
        indexes = [
            # Read by `purge_request_ledger`.
            models.Index(
                fields=["expires_at"],
                condition=Q(completed_at__isnull=True),
                name="commerce_request_claimed",
            )
        ]

    def __str__(self) -> str:
        return self.key
