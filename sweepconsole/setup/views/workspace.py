from dataclasses import replace

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from sweepconsole.setup import workspaces
from sweepconsole.setup.forms import ChangeWorkspaceForm
from sweepconsole.setup.views.common import administered, form_of
from sweeps.declarations import all_passes
from sweeps.insight.previews import foresee
from sweeps.models import Workspace
from sweeps.models.workspaces import known_zones
from sweeps.tenancy import scope
from sweeps.views.console import Console
from sweeps.views.pages import click, form_page
from sweeps.webhooks import endpoints, outbox


@form_page
def general(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    # A copy, so that the heading does not show what failed to be saved.
    form = form_of(console, ChangeWorkspaceForm, instance=Workspace.objects.get(pk=workspace.pk))
    if form.is_valid():
        workspaces.change(workspace, console.context(), **form.edits)
        messages.success(console.request, "Saved.")
        return redirect("setup:workspace", slug)
    return console.render(
        "sweepconsole/workspace.html", workspace=workspace, form=form, zones=sorted(known_zones())
    )


@form_page
def go_live(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    if console.request.method == "POST":
        with scope.within(workspace.pk):
            if workspace.observing and "discard" in console.request.POST:
                endpoints.discard_waiting(workspace, console.context())
            workspaces.change(workspace, console.context(), observing=False)
        messages.success(
            console.request, f"{workspace} is live. Sweeps act on it from their next run."
        )
    elif workspace.observing:
        alone = replace(console.access, only=workspace.pk, sees_installation=False)
        found = foresee(all_passes(), alone, console.now, going_live=workspace.pk)
        prospects = [each for each in found if each.count or each.caveats]
        return console.render(
            "sweepconsole/go_live.html",
            workspace=workspace,
            prospects=prospects,
            webhooks=sum(each.count for each in found if each.pass_.full_name == outbox.PASS),
        )
    return redirect("setup:workspace", slug)


@click
def observe(console: Console, slug: str) -> str:
    workspace = administered(console, slug)
    workspaces.change(workspace, console.context(), observing=True)
    return f"{workspace} is observing. Sweeps change and send nothing there."
