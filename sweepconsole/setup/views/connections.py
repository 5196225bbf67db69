"""The Settings pages for a workspace's connections. No credential is ever shown again."""

from dataclasses import replace

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from commerce import services
from commerce.actions import connecting
from commerce.actions.connecting.accounts import readable
from commerce.services import own
from sweepconsole.setup import trials
from sweepconsole.setup.connection_forms import AddressForm, StripeForm
from sweepconsole.setup.views.common import absolute_url, administered, form_of
from sweeps.actions import connections
from sweeps.db import scope
from sweeps.models import Connection
from sweeps.problems import Problem
from sweeps.status.connections import standings
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, form_page, page

FORMS = {own.HTTP: AddressForm, own.STRIPE: StripeForm}


@page
def connection_list(console: Console, slug: str) -> HttpResponse:
    workspace = administered(console, slug)
    listed = [
        (name, trials.TRIALS[name], standings(service, workspace.pk, console.now))
        for name, service in services.BY_NAME.items()
    ]
    return console.render("sweepconsole/connections.html", workspace=workspace, services=listed)


@sensitive_post_parameters()
@form_page
def add(console: Console, slug: str, service: str, kind: str = own.HTTP) -> HttpResponse:
    workspace = administered(console, slug)
    if (chosen := services.BY_NAME.get(service)) is None:
        raise Http404
    form = form_of(console, FORMS[kind])
    # With no key, a Connect account uses the installation's, which reaches other shops' accounts.
    form.fields["token"].required = kind == own.STRIPE and not console.access.is_superuser
    if form.is_valid():
        try:
            connection = connecting.connect(
                workspace,
                chosen,
                form.credentials,
                form.limits,
                console.context(),
                is_new_account=form.cleaned_data["is_new_account"],
            )
        except Problem as problem:
            form.add_error(None, str(problem))
        else:
            messages.success(console.request, f"New records now go to {connection}. Test it.")
            return redirect("setup:connection", slug, connection.pk)
    current = Connection.objects.current().filter(workspace=workspace, service=chosen.name).first()
    return console.render(
        "sweepconsole/connect.html",
        workspace=workspace,
        form=form,
        name="Stripe" if kind == own.STRIPE else chosen.name,
        current=current,
    )


@sensitive_post_parameters()
@form_page
def detail(console: Console, slug: str, pk: int) -> HttpResponse:
    connection = _connection(console, slug, pk)
    known, form = readable(connection), form_of(console, FORMS[connection.kind], known=connection)
    if known.token or known.stripe_account:
        form.fields.pop("stripe_account", None)  # Another one is another connection.
    elif connection.kind == own.STRIPE:
        form.fields["token"].required = not console.access.is_superuser
    if form.is_valid():
        given = replace(form.credentials, url=form.credentials.url or known.url)
        try:
            connecting.change(connection, given, form.limits, console.context())
        except Problem as problem:
            form.add_error(None, str(problem))
        else:
            messages.success(console.request, "Saved. The next call uses it.")
            return redirect("setup:connection", slug, pk)
    service = services.BY_NAME[connection.service.lower()]
    every = standings(service, connection.workspace_id, console.now)
    path = reverse("commerce:connection_webhook", args=[connection.public_id])
    return console.render(
        "sweepconsole/connection.html",
        workspace=connection.workspace,
        standing=next(each for each in every if each.connection == connection),
        form=form,
        webhook_url=absolute_url(console, path) if connection.kind == own.STRIPE else "",
        has_webhook_secret=bool(known.webhook_secret),
        left_with_default=connecting.left_with_default(connection.workspace_id, service.name),
        trial=trials.TRIALS[service.name.lower()],
    )


@click
def test(console: Console, slug: str, pk: int) -> str:
    return connecting.test(_connection(console, slug, pk), console.context())


@click
def remove(console: Console, slug: str, pk: int) -> str:
    connection = _connection(console, slug, pk)
    with scope.within(connection.workspace_id):
        connections.retire(connection, console.context())
    return f"Removed {connection}. What began with it still goes there."


@click
def erase(console: Console, slug: str, pk: int) -> str:
    connection = _connection(console, slug, pk)
    with scope.within(connection.workspace_id):
        connections.erase(connection, console.context())
    return f"The credentials of {connection} are erased, and it is no longer called."


@click
def take_over(console: Console, slug: str, pk: int) -> str:
    connection = _connection(console, slug, pk)
    with scope.within(connection.workspace_id):
        connecting.take_over(connection, console.context())
    return f"The earlier records now go to {connection}."


def _connection(console: Console, slug: str, pk: int) -> Connection:
    return get_object_or_404(Connection, workspace=administered(console, slug), pk=pk)
