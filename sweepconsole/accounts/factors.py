"""Second factors: who has one, who needs one, and what an administrator can do to them."""

import logging
from typing import Any

from allauth.core import ratelimit
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from sweeps import Context
from sweeps.db import scope
from sweeps.db.encryption import KeyLost, Secret
from sweeps.journal import events
from sweeps.models import Workspace
from sweeps.tenancy.access import Access

logger = logging.getLogger(__name__)

# Recovery codes only stand in for a factor, and go when the last factor does.
FACTORS = Authenticator.objects.exclude(type=Authenticator.Type.RECOVERY_CODES)

_ENCRYPTED_KEY = {Authenticator.Type.TOTP: "secret", Authenticator.Type.RECOVERY_CODES: "seed"}


def ids(user: Any) -> list[int]:
    return list(FACTORS.filter(user=user).order_by("pk").values_list("pk", flat=True))


def required_by(access: Access) -> QuerySet[Workspace]:
    """Whoever sees the installation answers to every workspace, as its errors may quote records."""
    workspaces = Workspace.objects.all() if access.sees_installation else access.workspaces()
    return workspaces.filter(requires_second_factor=True)


@transaction.atomic
def reset(user: User, context: Context) -> bool:
    """Remove the person's factors and recovery codes, which ends their sessions. False if none."""
    # Or the wrong codes that led to the reset would keep the person from adding a new factor.
    ratelimit.clear(None, action="login_failed", key=f"mfa-auth-user-{user.pk}")
    if not Authenticator.objects.filter(user=user).delete()[0]:
        return False
    with scope.for_request(None):
        events.record(user.sweeps_memberships.all(), "member.second_factor_reset", context)
    logger.warning("The second factor of %s was reset by %s.", user.username, context.actor)
    return True


@transaction.atomic
def reencrypt() -> int:
    """Encrypt TOTP secrets and recovery seeds with the current key, and return how many.

    One that no key decrypts is logged and left as it is, in case its key is found.
    """
    count, stored = 0, Authenticator.objects.filter(type__in=_ENCRYPTED_KEY)
    for each in stored.select_for_update().order_by("pk"):
        key = _ENCRYPTED_KEY[each.type]
        try:
            each.data[key] = Secret.of(Secret(each.data[key]).reveal()).ciphertext
        except KeyLost:
            logger.warning(
                "No key decrypts the %s of %s. See reset_second_factor.", each, each.user
            )
        else:
            each.save(update_fields=["data"])
            count += 1
    return count
