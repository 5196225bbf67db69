from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from sweepconsole.accounts import factors, members
from sweepconsole.setup import workspaces
from sweepconsole.setup.forms import ChangeRoleForm, InvitationForm
from sweepconsole.setup.views import once
from sweepconsole.setup.views.common import absolute_url, administered, form_of
from sweeps.problems import Problem
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, form_page

REPEATED = "That link was created already, and is shown only once. If it is lost, withdraw it."


@form_page
def member_list(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    form, link = form_of(console, InvitationForm), ""
    if once.is_repeat(console.request):
        messages.warning(console.request, REPEATED)
        return redirect("setup:members", slug)
    if form.is_valid():
        name, role = form.cleaned_data["name"], form.cleaned_data["role"]
        secret = members.invite(workspace, name, role, console.context())
        once.remember(console.request, form.cleaned_data["form_key"])
        form, link = InvitationForm(), absolute_url(console, reverse("setup:join", args=[secret]))
    memberships = workspace.memberships.select_related("user").order_by("user__username")
    has_factor = Exists(factors.FACTORS.filter(user=OuterRef("user")))
    return console.render(
        "sweepconsole/members.html",
        workspace=workspace,
        form=form,
        link=link,
        memberships=[
            (each, ChangeRoleForm(each)) for each in memberships.annotate(has_factor=has_factor)
        ],
        invitations=members.usable_invitations(console.now).filter(workspace=workspace),
    )


@click
def set_role(console: Console, slug: str, pk: int) -> str:
    membership = get_object_or_404(administered(console, slug).memberships, pk=pk)
    if not (form := ChangeRoleForm(membership, console.request.POST)).is_valid():
        raise Problem(f"The role of {membership.user}: {form.errors['role'][0]}")
    if form.edits:
        members.set_role(membership, form.edits["role"], console.context())
    return f"{membership}."


@click
def remove(console: Console, slug: str, pk: int) -> str:
    workspace = administered(console, slug)
    membership = get_object_or_404(workspace.memberships, pk=pk)
    members.remove(membership, console.context())
    tokens = workspace.tokens.filter(created_by=membership.user.username, revoked_at=None)
    warning = " Tokens that they issued still work until you revoke them." if tokens else ""
    return f"Removed {membership.user}.{warning}"


@click
def require_factor(console: Console, slug: str, required: bool) -> str:
    workspace = administered(console, slug)
    if required and not factors.ids(console.request.user):
        raise Problem("Add a second factor of your own first, under Account.")
    workspaces.change(workspace, console.context(), requires_second_factor=required)
    if required:
        return f"{workspace} requires a second factor. Whoever has none must now add one."
    return f"{workspace} no longer requires a second factor."


@click
def withdraw(console: Console, slug: str, pk: int) -> str:
    invitation = get_object_or_404(administered(console, slug).invitations, pk=pk)
    members.withdraw(invitation, console.context())
    return f"The link for {invitation} no longer works."
