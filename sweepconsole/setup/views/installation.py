"""The main Settings page: list and create workspaces, and test the outside services."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import redirect

from attention.facts import silence
from sweepconsole.setup import trials, workspaces
from sweepconsole.setup.forms import NewWorkspaceForm
from sweepconsole.setup.views.common import form_of, saving
from sweeps.models import Workspace
from sweeps.models.workspaces import known_zones
from sweeps.tenancy import sealing
from sweeps.views.kit.console import Console
from sweeps.views.kit.forms import FilterForm
from sweeps.views.kit.pages import click, form_page

PAGE = 100


@form_page
def index(console: Console) -> HttpResponse:
    access = console.access
    if not (access.is_staff or access.administered_ids):
        raise PermissionDenied("Settings are for administrators.")
    form = form_of(console, NewWorkspaceForm, instance=Workspace(observing=True))
    if form.is_bound and not access.is_superuser:
        raise PermissionDenied("Only a superuser can create a workspace.")
    if form.is_valid():
        with saving(form, None):
            workspaces.create(form.instance, console.context())
            return redirect("setup:workspace", form.instance.slug)
    text = FilterForm(console.request.GET).chosen().get("q", "")
    found = list(access.administered().filter(slug__icontains=text)[: PAGE + 1])
    return console.render(
        "sweepconsole/settings.html",
        form=form,
        zones=sorted(known_zones()),
        text=text,
        workspaces=found[:PAGE],
        silence=silence.explain(access.administered()),
        has_more=len(found) > PAGE,
        trials=trials.TRIALS if access.is_staff else {},
        unsealed=sealing.warning() if access.is_staff else "",
    )


@click
def test_service(console: Console, name: str) -> str:
    if not console.access.is_staff:
        raise PermissionDenied("Outside services serve every workspace, so they are for staff.")
    if name not in trials.TRIALS:
        raise Http404
    user: Any = console.request.user
    return trials.attempt(trials.TRIALS[name], user)
