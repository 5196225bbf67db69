"""API tokens and invitations. Only a digest of the secret is stored, so it is shown just once."""

import secrets
from datetime import UTC, datetime
from hashlib import sha256
from typing import ClassVar, Self

from django.db import models
from django.db.models import Q

from sweeps.models.owned import Owned
from sweeps.models.workspaces import Membership, Workspace


class Credential(Owned):
    PREFIX: ClassVar[str] = ""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="%(class)ss")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField()
    created_by = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(secret: str) -> str:
        """A fast hash is safe, because the secret is 256 random bits."""
        return sha256(secret.encode(errors="replace")).hexdigest()

    def new_secret(self) -> str:
        secret = self.PREFIX + secrets.token_urlsafe(32)
        self.digest = self.digest_of(secret)
        return secret


class Token(Credential):
    PREFIX = "swc_"

    can_write = models.BooleanField(default=False)
    ending = models.CharField(max_length=4)  # The secret's end, to identify the token.
    last_used_at = models.DateTimeField(null=True, blank=True)  # Even if it had expired.
    revoked_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    warn_at = models.DateTimeField(null=True, blank=True)  # From then on, its expiry is near.
    # For the rate limit: the requests counted in the period that ends at this Unix time.
    period_end = models.BigIntegerField(default=0)
    requests = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            # Names are unique because events record a token's name as their actor.
            models.UniqueConstraint(
                fields=["workspace", "name"],
                condition=Q(revoked_at=None),
                name="sweeps_token_name",
            )
        ]

    @property
    def access(self) -> str:
        return "write" if self.can_write else "read"

    @property
    def expiry(self) -> str:
        return f"{self.expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if self.expires_at else ""

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def state(self, now: datetime) -> str:
        """Empty while nothing is to be said of it."""
        if self.revoked_at:
            return "revoked"
        if self.has_expired(now):
            return "expired"
        return "expiring" if self.warn_at and self.warn_at <= now else ""


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def live(self, now: datetime) -> Self:
        return self.filter(expires_at__gt=now)


class Invitation(Credential):
    """A link that makes one person a member. Using it deletes it."""

    role = models.CharField(max_length=16, choices=Membership.Role)
    expires_at = models.DateTimeField()

    objects = InvitationQuerySet.as_manager()
