"""Who belongs to a workspace. People join by a link that works once."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from sweeps import Context
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.journal import events
from sweeps.models import Invitation, Membership, Workspace
from sweeps.models.owned import save_new
from sweeps.problems import Problem

LINK_LASTS = timedelta(days=7)
SPENT = "This link has been used, was withdrawn, or has expired. Ask for a new one."


def invite(workspace: Workspace, name: str, role: str, context: Context) -> str:
    """Return the link's secret, which cannot be had again."""
    invitation = Invitation(workspace=workspace, name=name, role=role)
    invitation.created_at, invitation.created_by = context.now, context.actor
    invitation.expires_at = context.now + LINK_LASTS
    secret = invitation.new_secret()
    with scope.within(workspace.pk):
        invitation.save()
        events.record_one(invitation, "invitation.created", context, {"role": role})
    return secret


def withdraw(invitation: Invitation, context: Context) -> None:
    with scope.within(invitation.workspace_id):
        this = locked(Invitation.objects.filter(pk=invitation.pk))
        events.record(this, "invitation.withdrawn", context)
        this.delete()


def invitation_for(secret: str, now: datetime) -> Invitation | None:
    with scope.discovery():
        usable = usable_invitations(now).select_related("workspace")
        return usable.filter(digest=Invitation.digest_of(secret)).first()


def usable_invitations(now: datetime) -> QuerySet[Invitation]:
    """However its author lost the role, they must not be able to let themselves back in."""
    same_workspace = {"sweeps_memberships__workspace": OuterRef("workspace")}
    able = Q(is_superuser=True) | Q(
        sweeps_memberships__role=Membership.Role.ADMIN, **same_workspace
    )
    author = User.objects.filter(able, username=OuterRef("created_by"), is_active=True)
    return Invitation.objects.live(now).filter(Exists(author)).order_by("pk")


def join(invitation: Invitation, user: User, now: datetime) -> None:
    """Saves a new account too, but only if it gets the invitation."""
    with scope.within(invitation.workspace_id):
        if not Invitation.objects.live(now).filter(pk=invitation.pk).delete()[0]:
            raise Problem(SPENT)
        if user.pk is None:
            save_new(user)
        membership, is_new = invitation.workspace.memberships.get_or_create(
            user=user, defaults={"role": invitation.role}
        )
        if not is_new:
            raise Problem("You are a member already. The link is still good for somebody else.")
        facts = {
            "role": invitation.role,
            "invited_by": invitation.created_by,
            "as": invitation.name,
        }
        events.record_one(membership, "member.joined", Context(now, user.get_username()), facts)


def set_role(membership: Membership, role: str, context: Context) -> None:
    with scope.within(membership.workspace_id):
        if role != Membership.Role.ADMIN:
            _step_down(membership, context)
        if role != membership.role:
            events.record_one(
                membership, "member.changed", context, {"role": [membership.role, role]}
            )
            membership.role = role
            membership.save(update_fields=["role"])


def remove(membership: Membership, context: Context) -> None:
    with scope.within(membership.workspace_id):
        _step_down(membership, context)
        events.record_one(membership, "member.removed", context, {"role": membership.role})
        membership.delete()


def _step_down(membership: Membership, context: Context) -> None:
    workspace, name = membership.workspace, membership.user.get_username()
    admins = locked(workspace.memberships.filter(role=Membership.Role.ADMIN, user__is_active=True))
    is_last = [each.pk for each in admins] == [membership.pk]
    if is_last and not User.objects.filter(username=context.actor, is_superuser=True).exists():
        raise Problem(f"{name} is the only administrator. Make somebody else one first.")
    for invitation in workspace.invitations.filter(created_by=name):
        withdraw(invitation, context)
