"""Who an audience is right now: as conditions for queries, and as a directory for a batch."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from attention import targets
from attention.models import Audience, Holder, Item, Policy, Preference, Snooze
from sweeps.models import Membership
from sweeps.sql import among

MEMBERS = Membership.objects.filter(user__is_active=True)
REMINDERS_ARE_ON = Exists(Policy.objects.filter(workspace=OuterRef("workspace"), enabled=True))


def named_by(column: str) -> QuerySet[Membership]:
    """A subquery: the member whose username is in this column of the outer row."""
    return MEMBERS.filter(workspace=OuterRef("workspace"), user__username=OuterRef(column))


def meant_by(column: str) -> QuerySet[Membership]:
    """A subquery: the members meant by the target in this column of the outer row."""
    duties = Holder.objects.alias(target=_target(targets.RESPONSIBILITY, "responsibility__name"))
    held = duties.filter(
        workspace=OuterRef("workspace"),
        person=OuterRef("user__username"),
        target=OuterRef(OuterRef(column)),
    )
    members = MEMBERS.filter(workspace=OuterRef("workspace")).alias(
        as_person=_target(targets.PERSON, "user__username"), as_role=_target(targets.ROLE, "role")
    )
    return members.filter(
        Q(as_person=OuterRef(column)) | Q(as_role=OuterRef(column)) | Exists(held)
    )


def _target(prefix: str, name: str) -> Concat:
    return Concat(Value(prefix), name, output_field=TextField())


def _reaching(members: QuerySet[Membership]) -> Exists:
    return Exists(Audience.objects.filter(Exists(members), item=OuterRef("pk")))


UNADDRESSED = Q(~_reaching(meant_by("target")), acknowledged_by="")


def belongs_to(person: str) -> Q:
    """The items that are addressed to the person, or that they have taken on."""
    return Q(_reaching(meant_by("target").filter(user__username=person))) | Q(
        acknowledged_by=person
    )


def snoozed_by(person: str) -> QuerySet[Snooze]:
    return Snooze.objects.filter(item=OuterRef("pk"), person=person)


class Directory:
    """The members of some workspaces, read once."""

    def __init__(self, workspace_ids: Collection[int]) -> None:
        self.addresses: dict[str, str] = {}
        self._meant: dict[tuple[int, str], set[str]] = defaultdict(set)
        members = MEMBERS.filter(among("workspace", workspace_ids))
        for home, person, role, address in members.values_list(
            "workspace", "user__username", "role", "user__email"
        ):
            self.addresses[person] = address
            self._meant[home, targets.PERSON + person].add(person)
            self._meant[home, targets.ROLE + role].add(person)
        holders = Holder.objects.filter(among("workspace", workspace_ids))
        for home, duty, person in holders.values_list(
            "workspace", "responsibility__name", "person"
        ):
            self._meant[home, targets.RESPONSIBILITY + duty] |= self.member(home, person)

    def member(self, workspace_id: int, person: str) -> set[str]:
        return self.people(workspace_id, [targets.PERSON + person])

    def people(self, workspace_id: int, audience: Iterable[str]) -> set[str]:
        return set().union(*(self._meant.get((workspace_id, each), ()) for each in audience))

    def recipients(self, item: Item) -> set[str]:
        """Whoever has acknowledged the item, or until a member has, its whole audience."""
        audience = (each.target for each in item.audience.all())
        taken_by = self.member(item.workspace_id, item.acknowledged_by)
        return taken_by or self.people(item.workspace_id, audience)


def preferences(people: Iterable[str]) -> dict[str, Preference]:
    """With the defaults for anyone who has set none."""
    stored = Preference.objects.filter(user__username__in=list(people)).select_related("user")
    return defaultdict(Preference, {each.user.username: each for each in stored})
