from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from sweepconsole.setup import members
from sweepconsole.setup.forms import InvitationForm, RoleForm
from sweepconsole.setup.views.common import address, administered, form_of
from sweeps.models import Membership
from sweeps.views.console import Console
from sweeps.views.pages import click, form_page


@form_page
def member_list(console: Console, slug: str) -> HttpResponse:
    workspace, form, link = administered(console, slug), form_of(console, InvitationForm), ""
    if form.is_valid():
        secret = members.invite(workspace, context=console.context(), **form.cleaned_data)
        form, link = InvitationForm(), address(console, reverse("setup:join", args=[secret]))
    return console.render(
        "sweepconsole/members.html",
        workspace=workspace,
        form=form,
        link=link,
        roles=Membership.Role.choices,
        memberships=workspace.memberships.select_related("user").order_by("user__username"),
        invitations=workspace.invitations.live(console.now).order_by("pk"),
    )


@click
def set_role(console: Console, slug: str, pk: int) -> str:
    membership = get_object_or_404(administered(console, slug).memberships, pk=pk)
    members.set_role(
        membership, console.submitted(RoleForm).cleaned_data["role"], console.context()
    )
    return f"{membership}."


@click
def remove(console: Console, slug: str, pk: int) -> str:
    workspace = administered(console, slug)
    membership = get_object_or_404(workspace.memberships, pk=pk)
    members.remove(membership, console.context())
    theirs = workspace.tokens.filter(created_by=membership.user.username, revoked_at=None)
    warning = (
        " Tokens that they issued still work, until you revoke them." if theirs.exists() else ""
    )
    return f"Removed {membership.user}.{warning}"


@click
def withdraw(console: Console, slug: str, pk: int) -> str:
    invitation = get_object_or_404(administered(console, slug).invitations, pk=pk)
    members.withdraw(invitation, console.context())
    return f"The link for {invitation} no longer works."
