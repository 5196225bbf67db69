"""React to account changes. These are signals, since Django and allauth also make them."""

import logging
import time
from typing import Any

import axes.utils
from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import post_save, pre_delete, pre_save
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from sweepconsole import proxy
from sweepconsole.accounts import factors, guard, sessions, usernames
from sweeps import Context

logger = logging.getLogger(__name__)

SIGNED_IN_AT = "signed_in_at"  # A session key.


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


@receiver(user_logged_in)
def signed_in(request: HttpRequest, **_: Any) -> None:
    request.session[SIGNED_IN_AT] = time.time()


@receiver([mfa.authenticator_used, mfa.authenticator_added, mfa.authenticator_removed])
def factor_proved(request: HttpRequest, user: User, **_: Any) -> None:
    guard.note_proof(request, user)


@receiver(mfa.authenticator_added)
def factor_added(request: HttpRequest, user: User, authenticator: Authenticator, **_: Any) -> None:
    """The guard ends only sessions in use. An idle one would work again once the factor is gone."""
    if authenticator.type != Authenticator.Type.RECOVERY_CODES:
        sessions.end_others(request)
        factors.record_change(user, "added", Context(timezone.now(), user.username))


@receiver(mfa.authenticator_removed)
def factor_removed(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type != Authenticator.Type.RECOVERY_CODES:
        factors.record_change(user, "removed", Context(timezone.now(), user.username))


@receiver(mfa.authenticator_used)
def factor_used(request: HttpRequest, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        authenticator.refresh_from_db()  # allauth spent the code on a copy.
        messages.warning(
            request,
            f"You used a recovery code, and have {factors.unused(authenticator)} left. "
            "Replace a lost device, or the codes, under Account → Second factor.",
        )


@receiver(mfa.authentication_failed)
def wrong_code(request: HttpRequest, user: User, **_: Any) -> None:
    logger.warning("A wrong code for %s came from %s.", user, proxy.client_address(request))
