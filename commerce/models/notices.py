from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from sweeps.toolkit.models import Scoped, connection_link

_CONNECTION_OR_ZERO = Coalesce("connection", 0, output_field=models.BigIntegerField())


class Notice(Scoped):
    """A provider's event, such as a Stripe webhook. We store only the id of the object to look up.

    A notice from the default connection has no workspace, since it may be about any of them.
    """

    connection = connection_link()
    event_id = models.CharField(max_length=255)
    provider_ref = models.CharField(max_length=255, db_index=True)
    aliases = models.JSONField(null=True, blank=True)  # The object's other ids, once looked up.
    received_at = models.DateTimeField(db_index=True)
    match_at = models.DateTimeField(null=True, blank=True)  # None when no more matching is needed.
    reported = models.BooleanField(default=False)  # `payment_unmatched` has been opened for it.

    class Meta:
        verbose_name = "provider notice"
        constraints = [
            models.UniqueConstraint("event_id", _CONNECTION_OR_ZERO, name="commerce_one_notice")
        ]
        indexes = [
            # Read by `match_provider_notices`.
            models.Index(
                fields=["match_at", "id"],
                condition=Q(match_at__isnull=False),
                name="commerce_notice_unmatched",
            )
        ]

    def __str__(self) -> str:
        return self.provider_ref


class NoticeCursor(models.Model):
    """How far a provider's list of events has been read. There is one row per account.

    The list is newest first, so each round of reading starts at the top and pages to `read_until`.
    """

    provider = models.CharField(max_length=50)
    connection = connection_link()
    finished_at = models.DateTimeField()  # When the last round ended.
    read_until = models.DateTimeField()  # When that round started.
    round_started_at = models.DateTimeField(null=True, blank=True)  # None between rounds.
    last_event_id = models.CharField(max_length=255, blank=True)  # Where the round resumes.

    class Meta:
        verbose_name = "provider event list"
        constraints = [
            models.UniqueConstraint("provider", _CONNECTION_OR_ZERO, name="commerce_one_cursor")
        ]

    def __str__(self) -> str:
        return self.provider
