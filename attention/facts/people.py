"""Who an audience is right now: as conditions for queries, and as a directory for a batch."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Substr

from attention import names, targets
from attention.models import Audience, Holder, Item, Policy, Preference, Snooze
from sweeps.toolkit.db import among
from sweeps.toolkit.models import Membership, SweepException

MEMBERS = Membership.objects.filter(user__is_active=True)
REMINDERS_ARE_ON = Exists(Policy.objects.filter(workspace=OuterRef("workspace"), enabled=True))


def named_by(column: str) -> QuerySet[Membership]:
    """A subquery: the member whose username is in this column of the outer row."""
    return MEMBERS.filter(workspace=OuterRef("workspace"), user__username=OuterRef(column))


def reaches(members: QuerySet[Membership], column: str) -> Q:
    """The target in this column means one of these members of the row's workspace."""
    theirs = members.filter(workspace=OuterRef("workspace"))
    holders = Holder.objects.filter(
        Exists(theirs.filter(user__username=OuterRef("person"))), workspace=OuterRef("workspace")
    )

    def naming(prefix: str, rows: QuerySet[Any], field: str) -> Q:
        name = Substr(OuterRef(column), len(prefix) + 1)
        return Q(**{f"{column}__startswith": prefix}) & Q(Exists(rows.filter(**{field: name})))

    return (
        naming(targets.ROLE, theirs, "role")
        | naming(targets.PERSON, theirs, "user__username")
        | naming(targets.RESPONSIBILITY, holders, "responsibility__name")
    )


def _addressed_to(members: QuerySet[Membership]) -> Q:
    return Q(Exists(Audience.objects.filter(reaches(members, "target"), item=OuterRef("pk"))))


UNADDRESSED = Q(~_addressed_to(MEMBERS), acknowledged_by="")


def belongs_to(person: str) -> Q:
    """The items that are addressed to the person, or that they have taken on."""
    theirs = MEMBERS.filter(user__username=person)
    in_their_workspaces = Q(
        workspace__in=theirs.values("workspace")
    )  # Spares reading the others' audiences.
    return (in_their_workspaces & _addressed_to(theirs)) | Q(acknowledged_by=person)


def snoozed_by(person: str, now: datetime) -> Q:
    return Q(Exists(Snooze.objects.filter(item=OuterRef("pk"), person=person, until__gt=now)))


def waiting_for(person: str, now: datetime) -> Q:
    """Their own list: open, theirs, and not snoozed by them."""
    return Item.OPEN & belongs_to(person) & ~snoozed_by(person, now)


def mail_failures() -> QuerySet[SweepException]:
    """Open ones. Each names its person in `record_ref`."""
    return SweepException.objects.open().filter(
        pass_name=names.SEND, kind=SweepException.RECORD_FAILED
    )


class Directory:
    """The members of some workspaces, read once."""

    def __init__(self, workspace_ids: Collection[int]) -> None:
        self.addresses: dict[str, str] = {}
        self._meant: dict[tuple[int, str], set[str]] = defaultdict(set)
        members = MEMBERS.filter(among("workspace", workspace_ids))
        for workspace_id, person, role, address in members.values_list(
            "workspace", "user__username", "role", "user__email"
        ):
            self.addresses[person] = address
            self._meant[workspace_id, targets.PERSON + person].add(person)
            self._meant[workspace_id, targets.ROLE + role].add(person)
        holders = Holder.objects.filter(among("workspace", workspace_ids))
        for workspace_id, duty, person in holders.values_list(
            "workspace", "responsibility__name", "person"
        ):
            self._meant[workspace_id, targets.RESPONSIBILITY + duty] |= self.member(
                workspace_id, person
            )

    def member(self, workspace_id: int, person: str) -> set[str]:
        return self.people(workspace_id, [targets.PERSON + person])

    def people(self, workspace_id: int, audience: Iterable[str]) -> set[str]:
        return set().union(*(self._meant.get((workspace_id, each), ()) for each in audience))

    def recipients(self, item: Item, audience: Iterable[str] | None = None) -> set[str]:
        """Whoever has acknowledged the item, or until a member has, its whole audience."""
        if audience is None:
            audience = (each.target for each in item.audience.all())
        taken_by = self.member(item.workspace_id, item.acknowledged_by)
        return taken_by or self.people(item.workspace_id, audience)


def preferences(people: Iterable[str]) -> dict[str, Preference]:
    """With the defaults for anyone who has set none."""
    stored = Preference.objects.filter(user__username__in=list(people)).select_related("user")
    return defaultdict(Preference, {each.user.username: each for each in stored})
