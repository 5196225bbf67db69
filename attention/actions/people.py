"""What happens to a person's items and responsibilities when their account changes."""

from typing import Any

from django.db.models import Exists, OuterRef

from attention import targets
from attention.actions import items
from attention.facts.people import mail_failures
from attention.models import Audience, Holder, Item, Kind, Mailbox, Responsibility, Snooze
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
from sweeps.toolkit.models import NAME_LENGTH

GONE = " (deleted)"


def rename(old: str, new: str) -> None:
    locked(Item.objects.filter(Item.OPEN, acknowledged_by=old)).update(acknowledged_by=new)
    _replace(Holder, "person", old, new, once_per=["responsibility"])
    _replace(Snooze, "person", old, new, once_per=["item"])
    _replace(Mailbox, "person", old, new, once_per=["workspace"])
    mail_failures().filter(record_ref=old).update(record_ref=new)
    _readdress(old, new)


def forget(person: str, context: Context) -> None:
    """An audience or an escalation still says who is missing, under a name no account can have."""
    _readdress(person, f"{person[: NAME_LENGTH - len(GONE)]}{GONE}")
    items.hand_back(Item.objects.filter(acknowledged_by=person), context)
    Snooze.objects.filter(person=person).delete()
    held = Responsibility.objects.filter(holders__person=person)
    events.record(held, "responsibility.vacated", context, {"held_by": person})
    Holder.objects.filter(person=person).delete()


def _readdress(old: str, new: str) -> None:
    old, new = targets.PERSON + old, targets.PERSON + new
    _replace(Audience, "target", old, new, once_per=["item", "by_escalation"])
    Kind.objects.filter(escalate_to=old).update(escalate_to=new)


def _replace(model: Any, column: str, old: str, new: str, once_per: list[str]) -> None:
    """An import may have used the new name already, and a name is there only once."""
    theirs = model.objects.filter(**{column: old})
    twin = theirs.filter(**{name: OuterRef(name) for name in once_per})
    model.objects.filter(Exists(twin), **{column: new}).delete()
    theirs.update(**{column: new})
