from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from sweepconsole.setup import workspaces
from sweepconsole.setup.forms import WorkspaceForm
from sweepconsole.setup.views.common import administered, form_of
from sweeps.models import Workspace
from sweeps.models.workspaces import known_zones
from sweeps.views.console import Console, click, form_page


@form_page
def general(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    # A copy, so that the heading does not show what failed to be saved.
    form = form_of(console, WorkspaceForm, instance=Workspace.objects.get(pk=workspace.pk))
    if form.is_valid():
        workspaces.change(workspace, console.context(), **form.cleaned_data)
        messages.success(console.request, "Saved.")
        return redirect("setup:workspace", slug)
    return console.render(
        "sweepconsole/workspace.html", workspace=workspace, form=form, zones=sorted(known_zones())
    )


@form_page
def go_live(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    if console.request.method == "POST":
        workspaces.change(workspace, console.context(), observing=False)
        messages.success(
            console.request, f"{workspace} is live. Sweeps act on it from their next run."
        )
    elif workspace.observing:
        prospects = workspaces.prospects(workspace, console.now)
        return console.render("sweepconsole/go_live.html", workspace=workspace, prospects=prospects)
    return redirect("setup:workspace", slug)


@click
def observe(console: Console, slug: str) -> str:
    workspace = administered(console, slug)
    workspaces.change(workspace, console.context(), observing=True)
    return f"{workspace} is observing. Sweeps change and send nothing there."
