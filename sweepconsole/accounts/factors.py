"""Second factors: who has one, who needs one, and what an administrator can do to them."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

from allauth.core import ratelimit
from allauth.mfa import app_settings
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from sweeps import Context
from sweeps.actions import keys
from sweeps.db import scope
from sweeps.db.encryption import Secret
from sweeps.journal import events
from sweeps.models import Workspace
from sweeps.tenancy.access import Access

logger = logging.getLogger(__name__)

# Recovery codes only stand in for a factor, and go when the last factor does.
FACTORS = Authenticator.objects.exclude(type=Authenticator.Type.RECOVERY_CODES)

_ENCRYPTED_KEY = {Authenticator.Type.TOTP: "secret", Authenticator.Type.RECOVERY_CODES: "seed"}


def ids(user: Any) -> list[int]:
    return list(FACTORS.filter(user=user).order_by("pk").values_list("pk", flat=True))


def unused(codes: Authenticator) -> int:
    """How many recovery codes are left. Unlike allauth's count, this needs no key."""
    return int(app_settings.RECOVERY_CODE_COUNT - codes.data["used_mask"].bit_count())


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
    record_change(user, "reset", context)
    logger.warning("The second factor of %s was reset by %s.", user.username, context.actor)
    return True


@transaction.atomic
def record_change(user: User, verb: str, context: Context) -> None:
    """Write it to the audit log of each of the person's workspaces."""
    with scope.for_request(None):
        events.record(user.sweeps_memberships.all(), f"member.second_factor_{verb}", context)


@keys.source
def _secrets() -> Iterator[keys.Stored]:
    """TOTP secrets and recovery seeds, which allauth keeps inside JSON."""
    for each in Authenticator.objects.filter(type__in=_ENCRYPTED_KEY).order_by("pk"):
        secret = Secret(each.data[_ENCRYPTED_KEY[each.type]])
        yield keys.Stored(secret, partial(_describe, each), partial(_replace, each, secret))


def _describe(factor: Authenticator) -> str:
    return f"the {factor.get_type_display()} of {factor.user}, which reset_second_factor removes"


@transaction.atomic
def _replace(factor: Authenticator, old: Secret, new: Secret) -> bool:
    """The row is read again under a lock, since it also lists the codes that are spent."""
    key, row = _ENCRYPTED_KEY[factor.type], Authenticator.objects.filter(pk=factor.pk)
    latest = row.select_for_update().first()
    is_unchanged = latest is not None and latest.data[key] == old.ciphertext
    return is_unchanged and bool(row.update(data=latest.data | {key: new.ciphertext}))
