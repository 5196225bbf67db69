"""The Settings pages for a workspace's webhook endpoints.

An address is never shown again. A signing secret is shown once after each audited POST that makes,
replaces or asks for it.
"""

from contextlib import suppress

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.debug import sensitive_post_parameters

from sweepconsole.setup.forms import ChangeEndpointForm, EndpointForm
from sweepconsole.setup.views.common import administered, form_of, saving
from sweeps.db import scope
from sweeps.db.encryption import KeyLost
from sweeps.models import Endpoint
from sweeps.problems import Problem
from sweeps.views.kit.console import Caution, Console
from sweeps.views.kit.pages import click, form_page
from sweeps.webhooks import endpoints
from sweeps.webhooks.messages import was_accepted

TO_SHOW = "endpoint_secret_to_show"  # The session holds the endpoint's id, never its secret.


@sensitive_post_parameters("url")
@form_page
def endpoint_list(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    form = form_of(console, EndpointForm)
    if form.is_valid():
        with saving(form, workspace.pk):
            endpoint = endpoints.add(workspace, context=console.context(), **form.cleaned_data)
            console.request.session[TO_SHOW] = endpoint.pk
            messages.success(console.request, "Added. Give the receiver its secret, then test it.")
            return redirect("setup:endpoint", slug, endpoint.pk)
    listed = workspace.endpoints.order_by("pk")
    return console.render(
        "sweepconsole/endpoints.html", workspace=workspace, form=form, endpoints=listed
    )


@sensitive_post_parameters("url")
@form_page
def detail(console: Console, slug: str, pk: int) -> HttpResponse:
    endpoint = _endpoint(console, slug, pk)
    form = form_of(console, ChangeEndpointForm, initial={"kinds": endpoint.kinds.split()})
    if form.is_valid():
        with saving(form, endpoint.workspace_id):
            url, kinds = form.edits.get("url"), form.edits.get("kinds")
            endpoints.change(endpoint, url, kinds, console.context())
            messages.success(console.request, "Saved.")
            return redirect("setup:endpoint", slug, pk)
    secret, overlap_ends = "", None
    with suppress(KeyLost):
        if console.request.session.pop(TO_SHOW, None) == pk:
            secret = endpoint.secret.reveal()
        overlap_ends = max(endpoint.overlapping_secrets(console.now).values(), default=None)
    return console.render(
        "sweepconsole/endpoint.html",
        workspace=endpoint.workspace,
        form=form,
        endpoint=endpoint,
        secret=secret,
        overlap_ends=overlap_ends,
    )


@click
def test(console: Console, slug: str, pk: int) -> str:
    endpoint = _endpoint(console, slug, pk)
    answer = endpoints.send_test(endpoint, console.context())
    if not was_accepted(answer):
        raise Problem(f"The test failed. {answer['words']}")
    with scope.within(endpoint.workspace_id):
        endpoints.note_success(endpoint, console.context())
    return f"The test was delivered. {answer['words']}"


@click
def set_enabled(console: Console, slug: str, pk: int, enabled: bool) -> str:
    endpoint = _endpoint(console, slug, pk)
    with scope.within(endpoint.workspace_id):
        endpoints.set_enabled(endpoint, enabled, console.context())
    if not enabled:
        return "It is off."
    if endpoint.workspace.observing:
        return Caution("It is on, but nothing is sent until its workspace goes live.")
    return "It is on. Waiting webhooks are queued to be sent."


@click
def show_secret(console: Console, slug: str, pk: int) -> HttpResponse:
    endpoint = _endpoint(console, slug, pk)
    with scope.within(endpoint.workspace_id):
        endpoints.note_secret_shown(endpoint, console.context())
    console.request.session[TO_SHOW] = pk
    return redirect("setup:endpoint", slug, pk)


@click
def replace_secret(console: Console, slug: str, pk: int) -> str:
    endpoint, overlap = _endpoint(console, slug, pk), "at_once" not in console.request.POST
    with scope.within(endpoint.workspace_id):
        endpoints.replace_secret(endpoint, console.context(), overlap=overlap)
    console.request.session[TO_SHOW] = pk
    if endpoint.old_secrets:
        return "It has a new secret. The old one signs too for a day, while the receiver changes."
    return "It has a new secret. Webhooks that the receiver refuses meanwhile are retried."


@click
def delete(console: Console, slug: str, pk: int) -> str:
    endpoint = _endpoint(console, slug, pk)
    with scope.within(endpoint.workspace_id):
        endpoints.delete(endpoint, console.context())
    return f"Deleted the endpoint at {endpoint}, and its webhooks."


def _endpoint(console: Console, slug: str, pk: int) -> Endpoint:
    return get_object_or_404(administered(console, slug).endpoints, pk=pk)
