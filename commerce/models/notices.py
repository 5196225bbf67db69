from django.db import models
from django.db.models import Q


class Notice(models.Model):
    """A provider's word that something changed. Only which object is kept: it is read afresh.

    It belongs to the installation, since no workspace is known until it has been matched.
    """

    event_id = models.CharField(max_length=255, unique=True)
    provider_ref = models.CharField(max_length=255, db_index=True)
    aliases = models.JSONField(null=True, blank=True)  # The object's other ids, once looked up.
    received_at = models.DateTimeField(db_index=True)
    match_at = models.DateTimeField(null=True, blank=True)  # None when it has been dealt with.
    reported = models.BooleanField(default=False)  # A person has been told that it is unmatched.

    class Meta:
        verbose_name = "provider notice"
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
    """How far the provider's list of events has been read. The installation has one for each.

    The list is newest first, so a round starts at the newest event and pages back to `read_until`.
    """

    provider = models.CharField(max_length=50, unique=True)
    finished_at = models.DateTimeField()  # When the last round ended.
    read_until = models.DateTimeField()  # When that round started.
    round_started_at = models.DateTimeField(null=True, blank=True)  # None between rounds.
    last_event_id = models.CharField(max_length=255, blank=True)  # Where the round goes on.

    class Meta:
        verbose_name = "provider event list"

    def __str__(self) -> str:
        return self.provider
