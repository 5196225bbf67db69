"""Attention items, with their deduplication keys, audiences and snoozes."""

from datetime import datetime, timedelta

from django.db import models
from django.db.models import F, Q
from django.urls import reverse

from attention import targets
from attention.models.kinds import Kind
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref

_OPEN = Q(status="open")

FLAPPING_FROM = 3
FLAP_GAP = timedelta(hours=1)


class ItemStatus(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"
    EXPIRED = "expired"
    RETIRED = "retired"  # Closed because its kind was retired.


class Item(Owned):
    """Something that a person must act on. A closed item never opens again."""

    Status = ItemStatus
    OPEN = _OPEN
    BY_RANK = ("-rank", F("due_at").asc(nulls_last=True), "pk")

    key = models.CharField(max_length=NAME_LENGTH)
    generation = models.PositiveIntegerField(default=1)  # For display only: it can restart at 1.
    superseded = models.BooleanField(default=False)  # A later item has the same key.
    kind = models.ForeignKey(Kind, models.PROTECT, related_name="items")
    title = models.TextField()
    details = models.TextField(blank=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    count = models.PositiveIntegerField(default=1)
    raised_at = models.DateTimeField()
    seen_at = models.DateTimeField(null=True, blank=True)  # Of the latest evidence, if known.
    due_at = models.DateTimeField(null=True, blank=True)
    postponed_from = models.DateTimeField(null=True, blank=True)  # The due time as reported.
    expires_at = models.DateTimeField(null=True, blank=True)
    rank = models.PositiveSmallIntegerField(default=0)
    remind_at = models.DateTimeField(null=True, blank=True)  # When reminders are next planned.
    # A username. For a cause's item it is a copy of the cause's owner: see `actions.owning`.
    owner = models.CharField(max_length=NAME_LENGTH, blank=True)
    tell_owner = models.BooleanField(default=True)  # False if the owner took the item themselves.
    # How many times in a row the key has come back within FLAP_GAP of being resolved.
    flaps = models.PositiveIntegerField(default=0)
    cleared_at = models.DateTimeField(null=True, blank=True)  # Flapping, and clear since then.
    acknowledged_by = models.CharField(max_length=NAME_LENGTH, blank=True)
    acknowledged_at = models.DateTimeField(null=True, blank=True)
    escalated_at = models.DateTimeField(null=True, blank=True)
    closed_at = models.DateTimeField(null=True, blank=True)
    closed_by = models.TextField(blank=True)
    resolution = models.TextField(blank=True)

    class Meta:
        verbose_name = "attention item"
        constraints = [
            one_of("item", "status", ItemStatus),
            # These two constraints together allow a key at most one open item.
            models.UniqueConstraint(
                fields=["workspace", "key"],
                condition=Q(superseded=False),
                name="attention_one_latest_item",
            ),
            models.CheckConstraint(
                condition=~(_OPEN & Q(superseded=True)), name="attention_open_item_is_latest"
            ),
        ]
        indexes = [
            models.Index(fields=["workspace", "key"], name="attention_item_history"),
            # Read by the inbox, and by the passes that rank and escalate.
            models.Index(
                fields=["workspace", "-rank", "due_at"], condition=_OPEN, name="attention_item_open"
            ),
            # Read by `expire_items`.
            models.Index(
                fields=["workspace", "expires_at", "id"],
                condition=_OPEN & Q(expires_at__isnull=False),
                name="attention_item_expiring",
            ),
            # Read by `plan_reminders`.
            models.Index(
                fields=["workspace", "remind_at", "id"],
                condition=_OPEN & Q(remind_at__isnull=False),
                name="attention_item_reminding",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("attention:item", args=[self.pk])

    @property
    def is_open(self) -> bool:
        return self.status == ItemStatus.OPEN

    @property
    def is_flapping(self) -> bool:
        return self.flaps >= FLAPPING_FROM

    @staticmethod
    def live(now: datetime) -> Q:
        """Matches open items, except expired or retired ones that the sweep has yet to close."""
        return _OPEN & ~Q(expires_at__lte=now) & Q(kind__retired=False)


class Key(Owned):
    """A deduplication key: how many items it has had, and which of them is open."""

    key = models.CharField(max_length=NAME_LENGTH)
    generation = models.PositiveIntegerField(default=0)
    item = models.OneToOneField(Item, models.SET_NULL, null=True, blank=True, related_name="+")
    touched_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [unique_ref("key", "key")]

    def __str__(self) -> str:
        return self.key


class Audience(Owned):
    item = models.ForeignKey(Item, models.CASCADE, related_name="audience", db_index=False)
    target = models.CharField(max_length=targets.LENGTH)
    by_escalation = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["item", "target", "by_escalation"], name="attention_one_audience"
            )
        ]

    def __str__(self) -> str:
        return targets.describe(self.target)


class Snooze(Owned):
    """Hides an item from one person and delays their reminders. Nobody else is affected."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="snoozes", db_index=False)
    person = models.CharField(max_length=NAME_LENGTH)
    until = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "person"], name="attention_one_snooze")
        ]

    def __str__(self) -> str:
        return self.person
