"""A target is one part of an audience: `person:USERNAME`, `role:ROLE` or `responsibility:NAME`.

People are named by username, as in events, so that records can be imported before their accounts
exist. A username reaches somebody only while it belongs to an active member of the workspace.
"""

from sweeps.toolkit.models import Membership
from sweeps.toolkit.text import unknown

PERSON, ROLE, RESPONSIBILITY = "person:", "role:", "responsibility:"
LENGTH = 220

ADMINS = ROLE + Membership.Role.ADMIN
VIEWERS = ROLE + Membership.Role.VIEWER
DEFAULT_AUDIENCE = (ADMINS, ROLE + Membership.Role.OPERATOR)


def parse(text: str) -> str:
    """Validate a target, and normalize its case and spacing."""
    word, _, name = text.partition(":")
    prefix, name = f"{word.strip().lower()}:", name.strip()
    if prefix not in (PERSON, ROLE, RESPONSIBILITY) or not name:
        raise ValueError(
            f"{text[:60]!r} names nobody. Write person:USERNAME, role:ROLE or responsibility:NAME"
        )
    if prefix == ROLE and (name := name.lower()) not in Membership.Role.values:
        raise ValueError(unknown("role", name, Membership.Role.values))
    return prefix + name


def describe(target: str) -> str:
    word, _, name = target.partition(":")
    return name if target.startswith(PERSON) else f"the {name} {word}"


def describe_vacancy(target: str) -> str:
    """Say why the target reaches nobody."""
    if target.startswith(PERSON):
        return f"{describe(target)} is not an active member"
    return f"no active member has {describe(target)}"
