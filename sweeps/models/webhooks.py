"""Webhook endpoints, and the webhooks that are queued for them."""

import json
from datetime import datetime
from hashlib import sha256
from urllib.parse import urlsplit

from django.db import models
from django.db.models import Q
from django.urls import reverse

from sweeps.db.encryption import Secret, SecretField
from sweeps.models.events import Event
from sweeps.models.owned import Owned, one_of
from sweeps.models.workspaces import Workspace


class Endpoint(models.Model):
    """Where a workspace's events are sent."""

    SECRETS = ("url", "secret", "old_secrets")

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="endpoints")
    url = SecretField("address")
    host = models.TextField()  # Shown to non-administrators, as the URL's path can be secret.
    secret = SecretField("signing secret")
    old_secrets = SecretField(null=True, blank=True)  # As JSON, each with the time that it ends.
    kinds = models.TextField(blank=True)  # Event kinds, each between spaces. Empty for all.
    enabled = models.BooleanField(default=True)
    created_at = models.DateTimeField()
    failing_since = models.DateTimeField(null=True, blank=True)
    failed_at = models.DateTimeField(null=True, blank=True)
    last_error = models.TextField(blank=True)  # Why it is failing, or was turned off.

    class Meta:
        verbose_name = "webhook endpoint"

    def __str__(self) -> str:
        return f"{self.host} #{self.pk}"  # Several may share a host.

    def get_absolute_url(self) -> str:
        return reverse("sweeps:webhooks", query={"endpoint": self.pk})

    @property
    def state(self) -> str:
        if not self.enabled:
            return "off"
        return "failing" if self.failing_since or self.is_key_lost else "on"

    @property
    def is_key_lost(self) -> bool:
        return any(each and each.is_lost for each in (self.url, self.secret, self.old_secrets))

    def overlapping_secrets(self, now: datetime) -> dict[str, datetime]:
        """The replaced secrets that still sign webhooks, and when each stops."""
        old = json.loads(self.old_secrets.reveal()) if self.old_secrets else {}
        ends = {secret: datetime.fromisoformat(end) for secret, end in old.items()}
        return {secret: end for secret, end in ends.items() if end > now}

    def set_secrets(self, secret: str, old: dict[str, datetime]) -> None:
        ends = {each: end.isoformat() for each, end in old.items()}
        self.secret = Secret.of(secret)
        self.old_secrets = Secret.of(json.dumps(ends)) if ends else None

    def has_url(self, url: str) -> bool:
        return not self.url.is_lost and self.url.reveal() == url

    def set_url(self, url: str) -> None:
        self.url, self.host = Secret.of(url), urlsplit(url).netloc

    def set_kinds(self, kinds: list[str]) -> None:
        self.kinds = f" {' '.join(sorted(kinds))} " if kinds else ""


class WebhookStatus(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Webhook(Owned):
    """One event on its way to one endpoint."""

    Status = WebhookStatus

    # With a constraint, locking or deleting an endpoint could hold up or fail a checkout.
    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, related_name="webhooks", db_constraint=False
    )
    # `prune_events` skips events that have a webhook, so Django need not check before a delete.
    event = models.ForeignKey(Event, models.DO_NOTHING, related_name="+")
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING)
    send_at = models.DateTimeField(db_index=True)  # When it is due, or else when it ended.
    tries = models.PositiveSmallIntegerField(default=0)
    tried_at = models.DateTimeField(null=True, blank=True)
    answer = models.TextField(blank=True)

    class Meta:
        constraints = [one_of("webhook", "status", WebhookStatus)]
        indexes = [
            # Read by `send_webhooks`.
            models.Index(
                fields=["workspace", "send_at", "id"],
                condition=Q(status="pending"),
                name="sweeps_webhook_pending",
            )
        ]

    def __str__(self) -> str:
        return f"{self.event} to {self.endpoint}"

    def get_absolute_url(self) -> str:
        return reverse("sweeps:webhook", args=[self.pk])

    @property
    def message_id(self) -> str:
        """The same on every try. The time keeps it unique if a restored backup reuses an id."""
        name = f"{self.endpoint_id} {self.event_id} {self.event.at.timestamp()}"
        return f"msg_{sha256(name.encode()).hexdigest()[:32]}"
