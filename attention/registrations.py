"""Register attention's record types and webhook events, and follow changes in other apps."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver
from django.utils import timezone

from attention import actions
from attention.facts import people
from attention.facts.reach import as_an_item
from attention.models import Item, Key, Kind, Mailbox, Policy, Responsibility
from sweeps import Context, register
from sweeps.toolkit.actions import offer, owners
from sweeps.toolkit.db import scope
from sweeps.toolkit.models import Cause, Membership
from sweeps.toolkit.passes import reach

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
reach.channel(as_an_item)

offer("item", "raised", "acknowledged", "escalated", "resolved", "expired", "retired")
offer("item", "assigned", "unassigned", "upgraded", "flapping")


# These are signals, because the apps that save causes, memberships and users do not import this.
@receiver(owners.assigned)
def causes_assigned(causes: QuerySet[Cause], owner: str, context: Context, **_: Any) -> None:
    actions.owning.follow(causes, owner, context)


@receiver(post_save, sender=Membership)
def membership_saved(instance: Membership, **_: Any) -> None:
    with scope.within(instance.workspace_id):
        actions.planning.replan_for_member(instance, Context(timezone.now()))


@receiver(pre_save, sender=User)
def saving_account(instance: User, **_: Any) -> None:
    relevant = {name: getattr(instance, name) for name in ("pk", "username", "email", "is_active")}
    vars(instance)["_affects_reminders"] = not User.objects.filter(**relevant).exists()


@receiver(post_save, sender=User)
def account_saved(instance: User, **_: Any) -> None:
    if vars(instance).pop("_affects_reminders", False):
        for membership in Membership.objects.filter(user=instance).order_by("workspace"):
            membership_saved(membership)
