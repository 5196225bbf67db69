"""A part of an audience, as text: `person:USERNAME`, `role:ROLE` or `responsibility:NAME`.

People are named by username, as in events, so that records can be loaded before their accounts
exist. A name counts only while it is that of an active member of the workspace.
"""

from sweeps.toolkit.models import Membership
from sweeps.toolkit.text import unknown

PERSON, ROLE, RESPONSIBILITY = "person:", "role:", "responsibility:"
LENGTH = 220

ADMINS = ROLE + Membership.Role.ADMIN
DEFAULT_AUDIENCE = (ADMINS, ROLE + Membership.Role.OPERATOR)


def parse(text: str) -> str:
    """The target in its one spelling."""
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


def vacancy(target: str) -> str:
    """Why it reaches nobody."""
    if target.startswith(PERSON):
        return f"{describe(target)} is not an active member"
    return f"no active member has {describe(target)}"
