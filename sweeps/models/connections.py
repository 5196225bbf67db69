"""A workspace's own accounts at outside services. `scheduling.routing` sends records to them."""

from typing import Any, Self
from uuid import uuid4

from django.db import models
from django.db.models import Q

from sweeps.db.encryption import SecretField
from sweeps.models.events import weak_link
from sweeps.models.owned import Owned


def connection_link() -> "models.ForeignKey[Any, Any]":
    """The connection that a record stays with. NULL stands for the installation's default.

    No connection is ever deleted, so this does without a constraint, and the row lock it takes.
    """
    return weak_link("sweeps.Connection")


class ConnectionQuerySet(models.QuerySet["Connection"]):
    def current(self) -> Self:
        return self.filter(retired_at__isnull=True)

    def usable(self) -> Self:
        return self.filter(credentials__isnull=False)


class Connection(Owned):
    """One account at one service. A retired one gets no new records, and keeps those it has."""

    service = models.CharField(max_length=200)  # A `Service`'s name.
    kind = models.CharField(max_length=16)  # Which of the service's adapters it uses.
    label = models.CharField(max_length=300)  # Any member may see it.
    account = models.CharField(max_length=300, blank=True)  # Equal for equal accounts, if known.
    is_default_too = models.BooleanField(default=False)  # The default has the same account.
    public_id = models.UUIDField(default=uuid4, unique=True)  # For the address of its webhooks.
    credentials = SecretField(null=True, blank=True)  # JSON for its adapter. None once erased.
    # Its limits, for each pass in each run. Without them, the pass's own apply.
    concurrency = models.PositiveSmallIntegerField(null=True, blank=True)
    rate = models.PositiveIntegerField(null=True, blank=True)
    created_at = models.DateTimeField()
    retired_at = models.DateTimeField(null=True, blank=True)
    called_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)  # Why that latest call got no answer, if it got none.

    objects = ConnectionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "service"],
                condition=Q(retired_at__isnull=True),
                name="sweeps_one_current_connection",
            )
        ]

    def __str__(self) -> str:
        return f"{self.service} at {self.label}"
