"""React to account changes. These are signals, since Django's admin and commands also make them."""

from typing import Any

import axes.utils
from django.contrib.auth.models import User
from django.db.models.signals import post_save, pre_delete, pre_save
from django.dispatch import receiver
from django.utils import timezone

from sweepconsole.accounts import usernames


@receiver(pre_save, sender=User)
def saving(instance: User, update_fields: frozenset[str] | None, **_: Any) -> None:
    saved = {"username", "password"}
    if update_fields is not None:
        saved &= update_fields
    stored = User.objects.filter(pk=instance.pk).values(*saved).first() if saved else None
    vars(instance)["_stored"] = stored or {}


@receiver(post_save, sender=User)
def saved(instance: User, **_: Any) -> None:
    stored = vars(instance).pop("_stored", {})
    if stored.get("username", instance.username) != instance.username:
        usernames.rename(instance, stored["username"], timezone.now())
    if stored.get("password", instance.password) != instance.password:
        axes.utils.reset(username=instance.username)  # The failures were for the old password.


@receiver(pre_delete, sender=User)
def deleting(instance: User, **_: Any) -> None:
    usernames.forget(instance, timezone.now())
