"""Resolve audiences to their current members: in SQL for rules, and in memory for a batch."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Substr

from attention import names, targets
from attention.models import Audience, Holder, Item, Policy, Preference, Snooze
from sweeps.toolkit.db import among
from sweeps.toolkit.models import Membership, SweepException, SweepExceptionQuerySet

MEMBERS = Membership.objects.filter(user__is_active=True)
OPERATORS = MEMBERS.exclude(role=Membership.Role.VIEWER)
_SUPERUSERS = User.objects.filter(is_active=True, is_superuser=True).values("username")
REMINDERS_ARE_ON = Exists(Policy.objects.filter(workspace=OuterRef("workspace"), enabled=True))


def named_by(column: str) -> QuerySet[Membership]:
    """A subquery: the member whose username is in this column of the outer row."""
    return MEMBERS.filter(**_named_in(column))


def has_left(column: str, members: QuerySet[Membership] = MEMBERS) -> Q:
    """Matches rows whose `column` names somebody who is not among `members`, nor a superuser."""
    is_member = Exists(members.filter(**_named_in(column)))
    is_superuser = Q(**{f"{column}__in": _SUPERUSERS})
    return ~Q(**{column: ""}) & ~Q(Q(is_member) | is_superuser)


def _named_in(column: str) -> dict[str, OuterRef]:
    return {"workspace": OuterRef("workspace"), "user__username": OuterRef(column)}


def reaches(members: QuerySet[Membership], column: str) -> Q:
    """Matches rows whose target, in `column`, includes one of `members` in the row's workspace."""
    memberships = members.filter(workspace=OuterRef("workspace"))
    is_member = Exists(memberships.filter(user__username=OuterRef("person")))
    holders = Holder.objects.filter(is_member, workspace=OuterRef("workspace"))

    def names_one_of(prefix: str, rows: QuerySet[Any], field: str) -> Q:
        name = Substr(OuterRef(column), len(prefix) + 1)
        return Q(**{f"{column}__startswith": prefix}) & Q(Exists(rows.filter(**{field: name})))

    return (
        names_one_of(targets.ROLE, memberships, "role")
        | names_one_of(targets.PERSON, memberships, "user__username")
        | names_one_of(targets.RESPONSIBILITY, holders, "responsibility__name")
    )


def _addressed_to(members: QuerySet[Membership]) -> Q:
    return Q(Exists(Audience.objects.filter(reaches(members, "target"), item=OuterRef("pk"))))


UNADDRESSED = Q(~_addressed_to(MEMBERS), acknowledged_by="", owner="")


def belongs_to(person: str) -> Q:
    """Matches items that are addressed to the person, or that they own or have acknowledged."""
    memberships = MEMBERS.filter(user__username=person)
    # Redundant, but avoids reading the audiences of other workspaces' items.
    in_their_workspaces = Q(workspace__in=memberships.values("workspace"))
    is_theirs = _addressed_to(memberships) | Q(owner=person)
    return (in_their_workspaces & is_theirs) | Q(acknowledged_by=person)


def snoozed_by(person: str, now: datetime) -> Q:
    return Q(Exists(Snooze.objects.filter(item=OuterRef("pk"), person=person, until__gt=now)))


def waiting_for(person: str, now: datetime) -> Q:
    """Matches the person's inbox: their open items that they have not snoozed."""
    return Item.OPEN & belongs_to(person) & ~snoozed_by(person, now)


def mail_failures() -> SweepExceptionQuerySet:
    """Open exceptions about mail that failed. `record_ref` is the recipient's username."""
    return SweepException.objects.open().filter(
        pass_name=names.SEND, kind=SweepException.RECORD_FAILED
    )


class Directory:
    """The members of some workspaces, read once."""

    def __init__(self, workspace_ids: Collection[int]) -> None:
        self.addresses: dict[str, str] = {}
        self._by_target: dict[tuple[int, str], set[str]] = defaultdict(set)
        members = MEMBERS.filter(among("workspace", workspace_ids))
        for workspace_id, person, role, address in members.values_list(
            "workspace", "user__username", "role", "user__email"
        ):
            self.addresses[person] = address
            self._by_target[workspace_id, targets.PERSON + person].add(person)
            self._by_target[workspace_id, targets.ROLE + role].add(person)
        holders = Holder.objects.filter(among("workspace", workspace_ids))
        for workspace_id, responsibility, person in holders.values_list(
            "workspace", "responsibility__name", "person"
        ):
            target = targets.RESPONSIBILITY + responsibility
            self._by_target[workspace_id, target] |= self.member(workspace_id, person)

    def member(self, workspace_id: int, person: str) -> set[str]:
        return self.people(workspace_id, [targets.PERSON + person])

    def people(self, workspace_id: int, audience: Iterable[str]) -> set[str]:
        return set().union(*(self._by_target.get((workspace_id, each), ()) for each in audience))

    def recipients(self, item: Item, audience: Iterable[str] | None = None) -> set[str]:
        """Who is reminded: the item's owner and its acknowledger, or else its audience.

        An escalation brings the audience back, unless somebody has acknowledged the item.
        """
        if audience is None:
            audience = (each.target for each in item.audience.all())
        workspace_id = item.workspace_id
        acknowledger = self.member(workspace_id, item.acknowledged_by)
        if owner := self.member(workspace_id, item.owner):
            owner -= self.people(workspace_id, [targets.VIEWERS])
        if acknowledger or (owner and not item.escalated_at):
            return owner | acknowledger
        return owner | self.people(workspace_id, audience)


def preferences(people: Iterable[str]) -> dict[str, Preference]:
    """Preferences by username. A person who has saved none gets the defaults."""
    stored = Preference.objects.filter(user__username__in=list(people)).select_related("user")
    return defaultdict(Preference, {each.user.username: each for each in stored})
