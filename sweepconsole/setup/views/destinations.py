"""The Settings page for a workspace's alert destinations. An address is never shown again."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.debug import sensitive_post_parameters

from sweepconsole.setup.forms import OneLine
from sweepconsole.setup.views.common import administered, form_of, saving
from sweeps.db import scope
from sweeps.models import Destination, Severity
from sweeps.monitoring import config
from sweeps.monitoring.alerts import destinations
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, form_page

HEARS = {
    "": "Errors and warnings",
    Severity.ERROR.value: "Errors only",
    Severity.WARNING.value: "Warnings only",
}


class DestinationForm(forms.Form):
    name = OneLine(max_length=100, help_text="Such as On call. Every member can see this name.")
    url = forms.CharField(
        label="Address",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is a secret, and is never shown again.",
    )
    severity = forms.ChoiceField(label="Send it", choices=HEARS, required=False)


@sensitive_post_parameters("url")
@form_page
def destination_list(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    form = form_of(console, DestinationForm)
    if form.is_valid():
        with saving(form, workspace.pk):
            destinations.add(workspace, context=console.context(), **form.cleaned_data)
            messages.success(console.request, "Added. Send it a test.")
            return redirect("setup:destinations", slug)
    listed = Destination.objects.of(workspace.pk).order_by("pk")
    return console.render(
        "sweepconsole/destinations.html",
        workspace=workspace,
        form=form,
        destinations=[(each, HEARS[each.severity], each.last_error) for each in listed],
        installation_hears=bool(config.alert_urls()),
    )


@click
def test(console: Console, slug: str, pk: int) -> str:
    destination = _destination(console, slug, pk)
    destinations.send_test(destination, console.context())
    return f"{destination} accepted a test alert."


@click
def remove(console: Console, slug: str, pk: int) -> str:
    destination = _destination(console, slug, pk)
    with scope.within(destination.workspace_id):
        destinations.remove(destination, console.context())
    return f"Removed {destination}. The runner resolves any incident that is open there."


def _destination(console: Console, slug: str, pk: int) -> Destination:
    return get_object_or_404(Destination.objects.of(administered(console, slug).pk), pk=pk)
