"""How the engine and the console name attention's records, and what it listens for."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from attention import actions
from attention.facts import people
from attention.models import Item, Key, Kind, Mailbox, Policy, Responsibility
from sweeps import Context, register
from sweeps.models import Membership
from sweeps.tenancy import scope

register(
    Item,
    ref="key",
    search=["title", "details", "kind__name"],
    page="attention:inbox",
    waiting_for=people.waiting_for,
)
register(Key, ref="key")
register(Kind, ref="name")
register(Mailbox, ref="person")
register(Policy, ref="workspace__slug")
register(Responsibility, ref="name")


# Signals, because these are saved by apps that know nothing of this one.
@receiver(post_save, sender=Membership)
def membership_saved(instance: Membership, **_: Any) -> None:
    with scope.within(instance.workspace_id):
        actions.planning.reach_again(instance, Context(timezone.now()))


@receiver(post_save, sender=User)
def account_saved(instance: User, update_fields: Collection[str] | None, **_: Any) -> None:
    if update_fields is None or {"username", "email", "is_active"}.intersection(update_fields):
        for membership in Membership.objects.filter(user=instance).order_by("workspace"):
            membership_saved(membership)
