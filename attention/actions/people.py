"""Update the rows that name a person by username, when the account is renamed or deleted."""

from typing import Any

from django.db.models import Exists, OuterRef

from attention import targets
from attention.actions import items, owning
from attention.facts.people import mail_failures
from attention.models import Audience, Holder, Item, Kind, Mailbox, Responsibility, Snooze
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
from sweeps.toolkit.models import NAME_LENGTH

DELETED_SUFFIX = " (deleted)"


def rename(old: str, new: str) -> None:
    locked(Item.objects.filter(Item.OPEN, acknowledged_by=old)).update(acknowledged_by=new)
    locked(Item.objects.filter(superseded=False, owner=old)).update(owner=new)
    _replace(Holder, "person", old, new, unique_with=["responsibility"])
    _replace(Snooze, "person", old, new, unique_with=["item"])
    _replace(Mailbox, "person", old, new, unique_with=["workspace"])
    mail_failures().filter(record_ref=old).update(record_ref=new)
    _rename_target(old, new)


def forget(person: str, context: Context) -> None:
    """Release a deleted account's work. Audiences keep "NAME (deleted)", which matches nobody."""
    _rename_target(person, f"{person[: NAME_LENGTH - len(DELETED_SUFFIX)]}{DELETED_SUFFIX}")
    owning.set_owner(Item.objects.filter(superseded=False, owner=person), "", context)
    items.hand_back(Item.objects.filter(acknowledged_by=person), context)
    Snooze.objects.filter(person=person).delete()
    held = Responsibility.objects.filter(holders__person=person)
    events.record(held, "responsibility.vacated", context, {"held_by": person})
    Holder.objects.filter(person=person).delete()


def _rename_target(old: str, new: str) -> None:
    old, new = targets.PERSON + old, targets.PERSON + new
    _replace(Audience, "target", old, new, unique_with=["item", "by_escalation"])
    Kind.objects.filter(escalate_to=old).update(escalate_to=new)


def _replace(model: Any, column: str, old: str, new: str, unique_with: list[str]) -> None:
    """Rename in one table. First delete rows that an import already gave the new name."""
    old_rows = model.objects.filter(**{column: old})
    duplicate = old_rows.filter(**{name: OuterRef(name) for name in unique_with})
    model.objects.filter(Exists(duplicate), **{column: new}).delete()
    old_rows.update(**{column: new})
