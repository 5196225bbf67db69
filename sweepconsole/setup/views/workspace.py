"""A workspace's General page, its reminders' switch, and going live after a preview."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from attention.actions import setup
from attention.facts.people import OPERATORS
from attention.models import Policy
from sweepconsole.setup import workspaces
from sweepconsole.setup.forms import ChangeWorkspaceForm
from sweepconsole.setup.views.common import administered, form_of
from sweeps.db import scope
from sweeps.declare.passes import all_passes
from sweeps.journal import outbox
from sweeps.models import Workspace
from sweeps.models.workspaces import known_zones
from sweeps.status.previews import PassPreview, preview_passes
from sweeps.views.kit.console import Caution, Console
from sweeps.views.kit.pages import click, form_page
from sweeps.webhooks import endpoints


@form_page
def general(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    # The form gets a copy, so that the heading does not show a name that failed validation.
    form = form_of(console, ChangeWorkspaceForm, instance=Workspace.objects.get(pk=workspace.pk))
    if form.is_valid():
        workspaces.change(workspace, console.context(), **form.edits)
        messages.success(console.request, "Saved.")
        return redirect("setup:workspace", slug)
    return console.render(
        "sweepconsole/workspace.html",
        workspace=workspace,
        form=form,
        zones=sorted(known_zones()),
        is_reminding=Policy.objects.filter(workspace=workspace, enabled=True).exists(),
        obstacle=_obstacle_to_mail(workspace),
    )


@click
def switch_reminders(console: Console, slug: str, enabled: bool) -> str:
    workspace = administered(console, slug)
    with scope.within(workspace.pk):
        setup.switch_reminders(workspace, enabled, console.context())
    if not enabled:
        return f"Reminders are off. Nobody is emailed about the items of {workspace}."
    if obstacle := _obstacle_to_mail(workspace):
        return Caution(f"Reminders are on. {obstacle}")
    return "Reminders are on. People are emailed about items that are already open, too."


def _obstacle_to_mail(workspace: Workspace) -> str:
    if not settings.EMAIL_IS_CONFIGURED:
        return "Nothing is sent until the installation sets EMAIL_URL."
    if not OPERATORS.filter(workspace=workspace).exclude(user__email="").exists():
        return "No operator or admin of this workspace has an email address yet."
    return "Nothing is sent until the workspace goes live." if workspace.observing else ""


class ShownForm(forms.Form):
    """The time and counts of the preview that the person saw. A script may omit them."""

    at = forms.DateTimeField(required=False)
    counts = forms.JSONField(required=False)


@form_page
def go_live(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    if not workspace.observing:
        return redirect("setup:workspace", slug)
    if console.request.method != "POST":
        found = _preview(console, workspace, console.now)
        return console.render(
            "sweepconsole/go_live.html",
            workspace=workspace,
            previews=[each for each in found if each.count or each.caveats],
            webhooks=sum(each.count for each in found if each.pass_.full_name == outbox.PASS),
            counts=json.dumps({each.pass_.full_name: each.count for each in found}),
        )
    shown = ShownForm(console.request.POST)
    if not shown.is_valid() or _has_grown(console, workspace, **shown.cleaned_data):
        why = "More is due than the preview showed, so nothing was changed. Look at it again."
        messages.error(console.request, why)
        return redirect("setup:go_live", slug)
    with scope.within(workspace.pk):
        if "discard" in console.request.POST:
            until = shown.cleaned_data["at"] or console.now
            endpoints.discard_waiting(workspace, until, console.context())
        workspaces.change(workspace, console.context(), observing=False)
    messages.success(console.request, f"{workspace} is live. Sweeps act on it from their next run.")
    return redirect("setup:workspace", slug)


def _preview(console: Console, workspace: Workspace, at: datetime) -> list[PassPreview]:
    alone = replace(console.access, only=workspace.pk, sees_installation=False)
    return preview_passes(all_passes(), alone, at, going_live=workspace.pk)


def _has_grown(console: Console, workspace: Workspace, at: datetime | None, counts: Any) -> bool:
    """Whether more is due than was shown. Records that only fell due since then do not count."""
    if at is None or not isinstance(counts, dict):
        return False
    found = _preview(console, workspace, min(at, console.now))
    pairs = ((each.count, counts.get(each.pass_.full_name)) for each in found)
    return any(not isinstance(shown, int) or due > shown for due, shown in pairs)


@click
def observe(console: Console, slug: str) -> str:
    workspace = administered(console, slug)
    workspaces.change(workspace, console.context(), observing=True)
    return f"{workspace} is observing. Sweeps change and send nothing there."
