"""Set up a workspace's kinds, responsibilities and reminders."""

from collections.abc import Collection, Iterable

from attention import names, targets
from attention.actions import planning
from attention.models import Holder, Kind, Policy, Responsibility
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Workspace
from sweeps.toolkit.text import unknown


def ensure_kind(workspace: Workspace, name: str, severity: str, context: Context) -> Kind:
    new = {"severity": severity}
    kind, is_new = Kind.objects.get_or_create(workspace=workspace, name=name, defaults=new)
    if is_new:
        events.record_one(kind, "kind.created", context, new)
    return kind


def switch_reminders(workspace: Workspace, enabled: bool, context: Context) -> None:
    """Turn the workspace's policy on or off. Its other settings stay as they are."""
    policy, _ = Policy.objects.get_or_create(workspace=workspace)
    if (switched := locked(policy.row, enabled=not enabled)).update(enabled=enabled):
        events.record(switched, "policy.changed", context, {"enabled": [not enabled, enabled]})
        coordination.prompt(names.PLAN_REMINDERS, planning.replan(workspace.pk, context), context)


def set_holders(responsibility: Responsibility, people: Collection[str]) -> None:
    responsibility.holders.exclude(person__in=people).delete()
    workspace_id = responsibility.workspace_id
    holders = [
        Holder(workspace_id=workspace_id, responsibility=responsibility, person=person)
        for person in people
    ]
    Holder.objects.bulk_create(holders, ignore_conflicts=True)


def responsibilities(workspace_id: int) -> set[str]:
    return set(Responsibility.objects.filter(workspace=workspace_id).values_list("name", flat=True))


def require_known(audience: Iterable[str], known: Collection[str]) -> None:
    """Refuse a target that names a responsibility other than the `known` ones."""
    for target in audience:
        name = target.removeprefix(targets.RESPONSIBILITY)
        if target.startswith(targets.RESPONSIBILITY) and name not in known:
            raise Problem(unknown("responsibility", name, known))
