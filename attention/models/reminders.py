from django.db import models
from django.db.models import Q

from attention.models.items import Item
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class Mailbox(Owned):
    """One person in one workspace. Whatever is ready for them leaves as one message."""

    person = models.CharField(max_length=NAME_LENGTH)
    digest_from = models.DateTimeField(null=True, blank=True)  # The end of the last digest's date.
    held_since = models.DateTimeField(null=True, blank=True)  # Waiting for more to be planned.

    class Meta:
        verbose_name_plural = "mailboxes"
        constraints = [unique_ref("mailbox", "person")]

    def __str__(self) -> str:
        return self.person


class ReminderType(models.TextChoices):
    DUE_SOON = "due_soon"
    OVERDUE = "overdue"
    ESCALATION = "escalation"
    DIGEST = "digest"


class Reminder(Owned):
    """Planned until it is sent. A sent one is kept so that it is not planned again."""

    Type = ReminderType
    PLANNED = Q(sent_at__isnull=True)

    mailbox = models.ForeignKey(Mailbox, models.CASCADE, related_name="reminders")
    item = models.ForeignKey(
        Item, models.CASCADE, null=True, blank=True, related_name="reminders", db_index=False
    )
    type = models.CharField(max_length=16, choices=Type)
    # Which of its type it is; for a digest, the date's ordinal.
    slot = models.PositiveIntegerField()
    send_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            one_of("reminder", "type", ReminderType),
            models.UniqueConstraint(
                fields=["item", "mailbox", "type", "slot"], name="attention_one_reminder"
            ),
            models.UniqueConstraint(
                fields=["mailbox", "slot"], condition=Q(item=None), name="attention_one_digest"
            ),
        ]
        indexes = [
            # Read by `send_reminders`.
            models.Index(
                fields=["mailbox", "send_at"],
                condition=Q(sent_at__isnull=True),
                name="attention_reminder_planned",
            )
        ]

    def __str__(self) -> str:
        return f"{self.type} {self.slot}"
