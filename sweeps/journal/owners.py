"""Who owns a cause. Its open exceptions have no owner of their own, so it survives a recurrence.

`assign` is the only writer. It runs in its caller's transaction, as do the receivers of `assigned`.
"""

from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.dispatch import Signal

from sweeps.db.sql import locked
from sweeps.declare.context import Context
from sweeps.journal import events
from sweeps.models import Cause, Membership
from sweeps.problems import Problem

ASSIGNED, UNASSIGNED = "cause.assigned", "cause.unassigned"
MOST_OFFERED = 200

# Sent with `causes`, `owner` and `context`, for an app that keeps records about causes.
assigned = Signal()


def assign(causes: QuerySet[Cause], owner: str, context: Context) -> None:
    """An empty `owner` is nobody. A new owner ends anybody else's acknowledgment."""
    causes = locked(causes)
    changed = locked(causes.exclude(owner=owner))
    changed.update(owner=owner)
    if owner:
        changed.exclude(acknowledged_by=owner).update(acknowledged_by="")
    events.record(changed, ASSIGNED if owner else UNASSIGNED, context, {"to": owner})
    assigned.send(Cause, causes=causes, owner=owner, context=context)


def offered(workspace_id: int | None, actor: str) -> list[str]:
    """The people whom `actor`, who can act in the workspace, may choose from."""
    return sorted({actor, *_active(_operators(workspace_id)[:MOST_OFFERED])})


def require_eligible(owner: str, workspace_id: int | None, context: Context) -> None:
    """Only the workspace's operators and admins can be given work, as only they can be told.

    Others who can act there, such as a superuser, may take it themselves.
    """
    users = get_user_model()
    named = users._default_manager.filter(**{users.USERNAME_FIELD: owner})
    if not owner or (owner == context.actor and named.exists()):
        return
    if not _active(_operators(workspace_id).filter(user__in=named)):
        raise Problem(f"{owner} is not an operator of this workspace.")


def _operators(workspace_id: int | None) -> QuerySet[Membership]:
    members = Membership.objects.filter(workspace=workspace_id or 0).select_related("user")
    return members.exclude(role=Membership.Role.VIEWER).order_by("pk")


def _active(members: QuerySet[Membership]) -> list[str]:
    return [each.user.get_username() for each in members if each.user.is_active]
