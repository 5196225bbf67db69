from django.db import models
from django.db.models import Q

from attention.models.items import Item
from sweeps.toolkit.models import NAME_LENGTH, Owned, one_of, unique_ref


class Mailbox(Owned):
    """One person in one workspace. All their ready reminders are sent as one message."""

    person = models.CharField(max_length=NAME_LENGTH)
    digest_from = models.DateTimeField(null=True, blank=True)  # Midnight after the last digest.
    held_since = models.DateTimeField(null=True, blank=True)  # Mail waits for planning to end.

    class Meta:
        verbose_name_plural = "mailboxes"
        constraints = [unique_ref("mailbox", "person")]

    def __str__(self) -> str:
        return self.person


class ReminderType(models.TextChoices):
    DUE_SOON = "due_soon"
    OVERDUE = "overdue"
    ESCALATION = "escalation"
    ASSIGNMENT = "assignment"
    DIGEST = "digest"


class Reminder(Owned):
    """A planned or sent reminder. Sent ones are kept so that they are not planned again."""

    Type = ReminderType
    PLANNED = Q(sent_at__isnull=True)

    mailbox = models.ForeignKey(Mailbox, models.CASCADE, related_name="reminders")
    item = models.ForeignKey(
        Item, models.CASCADE, null=True, blank=True, related_name="reminders", db_index=False
    )
    type = models.CharField(max_length=16, choices=Type)
    # The reminder's number within its type. For a digest, the date's ordinal.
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
