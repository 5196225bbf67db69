from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from sweepconsole.setup.forms import TokenForm
from sweepconsole.setup.views import once
from sweepconsole.setup.views.common import absolute_url, administered, form_of, saving
from sweeps.actions import tokens
from sweeps.db import scope
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, form_page

REPEATED = "That token was issued already, and is shown only once. If you have lost it, revoke it."


@form_page
def token_list(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    form, secret = form_of(console, TokenForm, workspace=workspace, now=console.now), ""
    if once.is_repeat(console.request):
        messages.warning(console.request, REPEATED)
        return redirect("setup:tokens", slug)
    if form.is_valid():
        name, can_write = form.cleaned_data["name"], form.cleaned_data["access"] == "write"
        with saving(form, workspace.pk):
            secret = tokens.issue(
                workspace,
                name,
                console.context(),
                can_write=can_write,
                expires_at=form.cleaned_data["expires"],
            )
            once.remember(console.request, form.cleaned_data["form_key"])
    live = workspace.tokens.filter(revoked_at=None).order_by("name")
    revoked = workspace.tokens.exclude(revoked_at=None).order_by("-revoked_at")[:10]
    return console.render(
        "sweepconsole/tokens.html",
        workspace=workspace,
        form=TokenForm(workspace=workspace, now=console.now) if secret else form,
        secret=secret,
        api=absolute_url(console, reverse("api:check_token")),
        tokens=[(each, each.state(console.now)) for each in (*live, *revoked)],
    )


@click
def revoke(console: Console, slug: str, pk: int) -> str:
    token = get_object_or_404(administered(console, slug).tokens, pk=pk)
    with scope.within(token.workspace_id):
        tokens.revoke(token, console.context())
    return f"Revoked {token}. Its next request is refused."
