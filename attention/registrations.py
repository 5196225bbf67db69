"""How the engine and the console name attention's records, and what it listens for."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from attention import actions
from attention.models import Item, Key, Kind, Mailbox, Policy, Responsibility
from sweeps import Context, register
from sweeps.models import Membership
from sweeps.tenancy import scope

register(Item, ref="key", search=["title", "details", "kind__name"], page="attention:inbox")
register(Key, ref="key")
register(Kind, ref="name")
register(Mailbox, ref="person")
register(Policy, ref="workspace__slug")
register(Responsibility, ref="name")


@receiver(post_save, sender=Membership)
def include_new_member(instance: Membership, **_: Any) -> None:
    """A signal, because memberships are saved by an app that knows nothing of this one."""
    with scope.within(instance.workspace_id):
        actions.planning.replan(instance.workspace_id, Context(timezone.now()))
