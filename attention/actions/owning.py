"""Give an item an owner, who is told once and keeps the key's later items too.

The owner of a cause's item is the cause's owner. Every change goes to the cause, and `follow`
copies it to the item in the same transaction, so that the inbox and mail read only items.

An owner who took the item themselves is not told. A superuser with no role in the workspace can
only take an item themselves, and gets no mail.
"""

from django.db.models import QuerySet

from attention import names
from attention.actions import items
from attention.facts import causes
from attention.models import Item, Reminder
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, owners
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Cause


def assign(
    queryset: QuerySet[Item], owner: str, context: Context, *, shown: str | None = None
) -> None:
    """An empty `owner` is nobody. Refuse if the owner is no longer `shown`, as the person saw."""
    cause = lock_cause(queryset.get())
    queryset, item = items.lock_open_item(queryset)
    if owner == item.owner:
        return
    if shown not in (None, item.owner):
        raise Problem("Its owner has changed since you opened the page. Look at it again.")
    owners.require_eligible(owner, item.workspace_id, context)
    if cause.exists():
        owners.assign(cause, owner, context)
    else:
        set_owner(queryset, owner, context)


def lock_cause(item: Item) -> QuerySet[Cause]:
    """Lock the item's cause, if it has one. Do this before locking the item."""
    return locked(causes.for_key(item.key, item.workspace_id))


def follow(assigned: QuerySet[Cause], owner: str, context: Context) -> None:
    for cause in assigned:
        set_owner(causes.latest_item(cause), owner, context)


def share(cause: Cause, context: Context) -> None:
    """Give a new item its cause's owner. An unowned cause takes its item's, as after an import."""
    owner = cause.owner or causes.latest_item(cause).get().owner
    owners.assign(Cause.objects.filter(pk=cause.pk), owner, context)


def set_owner(queryset: QuerySet[Item], owner: str, context: Context) -> None:
    """A new owner ends anybody else's acknowledgment. A closed item passes its owner on."""
    changed = locked(queryset.exclude(owner=owner))
    changed.update(owner=owner, tell_owner=owner != context.actor)
    events.record(changed, "item.assigned" if owner else "item.unassigned", context, {"to": owner})
    still_open = locked(changed, Item.OPEN)
    if owner:
        items.hand_back(still_open.exclude(acknowledged_by=owner), context)
    Reminder.objects.filter(item__in=still_open, type=Reminder.Type.ASSIGNMENT).delete()
    still_open.update(remind_at=context.now)
    coordination.prompt(names.PLAN_REMINDERS, still_open, context)
