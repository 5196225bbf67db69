from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import connection
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from commerce.models import Reconciliation
from sweepconsole.setup.views.common import saving
from sweepconsole.uploads import actions, progress
from sweepconsole.uploads.forms import CompareForm, ImportForm
from sweepconsole.uploads.models import Purpose, Status, Upload, may_upload
from sweeps.db import scope
from sweeps.models import Workspace
from sweeps.models.owned import NAME_LENGTH
from sweeps.text.escaping import storable
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, form_page, page

_REFUSALS = {
    Purpose.IMPORT: "Importing is for a workspace's administrators.",
    Purpose.COMPARE: "Viewers cannot compare an export. Ask for the operator role.",
}


@form_page
def new(console: Console, slug: str, purpose: Purpose) -> HttpResponse:
    request, workspace = console.request, get_object_or_404(console.access.workspaces(), slug=slug)
    _require_role(console, workspace, purpose)
    sent: Any = (request.POST, request.FILES) if request.method == "POST" else ()
    is_import = purpose == Purpose.IMPORT
    form = ImportForm(*sent) if is_import else CompareForm(*sent, zone=workspace.zone)
    if form.is_valid():
        given = form.cleaned_data
        upload = Upload(
            workspace=workspace,
            purpose=purpose,
            status=Status.PREVIEWING if is_import else Status.WORKING,
            name=storable(given["file"].name)[-NAME_LENGTH:],
            mapping=given["mapping"],
            options={name: given[name] for name in form.OPTIONS},
            user_id=request.user.pk,
            actor=console.access.name,
            changed_at=console.now,
        )
        with saving(form, workspace.pk):
            actions.receive(upload, given["file"])
            return redirect(upload)
    return console.render(
        f"sweepconsole/uploads/{purpose}.html",
        workspace=workspace,
        form=form,
        uploads=Upload.objects.filter(workspace=workspace, purpose=purpose).order_by("-pk")[:20],
        blocks_writers=connection.vendor == "sqlite",
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    upload = _upload(console, pk)
    reports = Reconciliation.objects.filter(workspace=upload.workspace)
    return console.render(
        "sweepconsole/uploads/upload.html",
        upload=upload,
        workspace=upload.workspace,
        result=upload.result,
        progress=progress.read(upload) if upload.tries else {},
        report=reports.filter(pk=upload.result.get("report")).first(),
        names_flags=any(" --" in each for each in upload.result.get("errors", {}).get("first", ())),
        blocks_writers=connection.vendor == "sqlite" and upload.is_importing,
    )


@click
def confirm(console: Console, pk: int) -> HttpResponse:
    if (upload := _upload(console, pk)).status == Status.READY:  # Spares a second click the lock.
        with scope.within(upload.workspace_id):
            actions.confirm(upload, console.request.user, console.now)
    return redirect(upload)


@click
def discard(console: Console, pk: int) -> HttpResponse:
    upload = _upload(console, pk)
    with scope.within(upload.workspace_id):
        actions.discard(upload)
    return redirect(f"uploads:{upload.purpose}", upload.workspace.slug)


def _upload(console: Console, pk: int) -> Upload:
    upload = console.get_or_404(Upload.objects.select_related("workspace"), pk)
    _require_role(console, upload.workspace, Purpose(upload.purpose))
    return upload


def _require_role(console: Console, workspace: Workspace, purpose: Purpose) -> None:
    if not may_upload(console.request.user, workspace, purpose):
        raise PermissionDenied(_REFUSALS[purpose])
