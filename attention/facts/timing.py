"""When an item escalates, and when each of its reminders begins."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import DateTimeField, Expression, ExpressionWrapper, F, Q, Value
from django.db.models.functions import Greatest, Least

from attention.models import Item, Policy, Reminder

# Systems write 9999-12-31 for "never", and adding a period to that would overflow.
_MAX_DUE = datetime(9000, 1, 1, tzinfo=UTC)


def after_due(period: F | timedelta) -> Expression:
    return ExpressionWrapper(Least("due_at", Value(_MAX_DUE)) + period, DateTimeField())


ESCALATES_AT = after_due(F("kind__escalate_after"))
IGNORED = Q(escalated_at=None, acknowledged_by="", due_at__isnull=False)
# An acknowledgment lapses a period after this, so one given late still holds for that period.
LAPSES_FROM = Greatest("due_at", "acknowledged_at")


def lapses_at(item: Item, period: timedelta) -> datetime | None:
    if not (item.due_at and item.acknowledged_at):
        return None
    return min(max(item.due_at, item.acknowledged_at), _MAX_DUE) + period


def escalates_at(item: Item) -> datetime | None:
    delay = item.kind.escalate_after
    return None if delay is None or item.due_at is None else min(item.due_at, _MAX_DUE) + delay


class Slot(NamedTuple):
    type: str
    number: int
    begins: datetime

    def is_for(self, person: str, item: Item) -> bool:
        return self.type != Reminder.Type.ASSIGNMENT or person == item.owner


class Schedule:
    """One item's reminder slots under a policy. A slot that was not planned in time is skipped."""

    def __init__(self, item: Item, policy: Policy) -> None:
        def setting(name: str) -> Any:
            suggested = getattr(item.kind, name) if policy.follow_suggestions else None
            return getattr(policy, name) if suggested is None else suggested

        self.item = item
        self.slots: list[Slot] = []
        if item.due_at is None:
            return
        due_at, every = min(item.due_at, _MAX_DUE), setting("remind_every")
        if lead := setting("remind_before"):
            self.slots.append(Slot(Reminder.Type.DUE_SOON, 1, due_at - lead))
        for n in range(setting("overdue_reminders")):
            self.slots.append(Slot(Reminder.Type.OVERDUE, n + 1, due_at + n * every))

    def current(self, now: datetime) -> list[Slot]:
        """The latest due-soon or overdue slot that has begun, and any escalation or assignment."""
        overdue = self.item.due_at is not None and self.item.due_at <= now
        type_ = Reminder.Type.OVERDUE if overdue else Reminder.Type.DUE_SOON
        slots = [each for each in self.slots if each.type == type_ and each.begins <= now][-1:]
        if self.item.escalated_at:
            slots.append(Slot(Reminder.Type.ESCALATION, 1, self.item.escalated_at))
        if self.item.owner and self.item.tell_owner:
            slots.append(Slot(Reminder.Type.ASSIGNMENT, 1, now))
        return slots

    def following(self, now: datetime) -> Slot | None:
        return next((each for each in self.slots if each.begins > now), None)

    def next_offset_from_due(self, now: datetime) -> timedelta | None:
        """When the next slot begins, as an offset from the due time for `after_due`."""
        slot, due_at = self.following(now), self.item.due_at
        return slot.begins - min(due_at, _MAX_DUE) if slot and due_at else None
