"""Invite, change and remove a workspace's members. People join by a link that works once."""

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

LINK_LIFETIME = timedelta(days=7)
LINK_UNUSABLE = "This link has been used, was withdrawn, or has expired. Ask for a new one."


def invite(workspace: Workspace, name: str, role: str, context: Context) -> str:
    """Return the link's secret. Only its hash is stored, so it cannot be shown again."""
    invitation = Invitation(workspace=workspace, name=name, role=role)
    invitation.created_at, invitation.created_by = context.now, context.actor
    invitation.expires_at = context.now + LINK_LIFETIME
    secret = invitation.new_secret()
    with scope.within(workspace.pk):
        invitation.save()
        events.record_one(invitation, "invitation.created", context, {"role": role})
    return secret


def withdraw(invitation: Invitation, context: Context) -> None:
    with scope.within(invitation.workspace_id):
        queryset = locked(Invitation.objects.filter(pk=invitation.pk))
        events.record(queryset, "invitation.withdrawn", context)
        queryset.delete()


def invitation_for(secret: str, now: datetime) -> Invitation | None:
    with scope.all_workspaces():
        usable = usable_invitations(now).select_related("workspace")
        return usable.filter(digest=Invitation.digest_of(secret)).first()


def usable_invitations(now: datetime) -> QuerySet[Invitation]:
    """Unexpired invitations whose author is still an admin, so a former one cannot get back in."""
    same_workspace = {"sweeps_memberships__workspace": OuterRef("workspace")}
    may_invite = Q(is_superuser=True) | Q(
        sweeps_memberships__role=Membership.Role.ADMIN, **same_workspace
    )
    author = User.objects.filter(may_invite, username=OuterRef("created_by"), is_active=True)
    return Invitation.objects.live(now).filter(Exists(author)).order_by("pk")


def join(invitation: Invitation, user: User, now: datetime) -> None:
    """Use up the invitation and add the member. A new user is saved only if that succeeds."""
    with scope.within(invitation.workspace_id):
        if not Invitation.objects.live(now).filter(pk=invitation.pk).delete()[0]:
            raise Problem(LINK_UNUSABLE)
        if user.pk is None:
            save_new(user)
        membership, is_new = invitation.workspace.memberships.get_or_create(
            user=user, defaults={"role": invitation.role}
        )
        if not is_new:
            raise Problem("You are a member already. The link is still good for somebody else.")
        payload = {
            "role": invitation.role,
            "invited_by": invitation.created_by,
            "as": invitation.name,
        }
        events.record_one(membership, "member.joined", Context(now, user.get_username()), payload)


def set_role(membership: Membership, role: str, context: Context) -> None:
    with scope.within(membership.workspace_id):
        if role != Membership.Role.ADMIN:
            _step_down(membership, context)
        if role != membership.role:
            change = {"role": [membership.role, role]}
            events.record_one(membership, "member.changed", context, change)
            membership.role = role
            membership.save(update_fields=["role"])


def remove(membership: Membership, context: Context) -> None:
    with scope.within(membership.workspace_id):
        _step_down(membership, context)
        events.record_one(membership, "member.removed", context, {"role": membership.role})
        membership.delete()


def _step_down(membership: Membership, context: Context) -> None:
    """Withdraw the member's invitations. Only a superuser may demote or remove the last admin."""
    workspace, name = membership.workspace, membership.user.get_username()
    admins = locked(workspace.memberships.filter(role=Membership.Role.ADMIN, user__is_active=True))
    is_last = [each.pk for each in admins] == [membership.pk]
    if is_last and not User.objects.filter(username=context.actor, is_superuser=True).exists():
        raise Problem(f"{name} is the only administrator. Make somebody else one first.")
    for invitation in workspace.invitations.filter(created_by=name):
        withdraw(invitation, context)
