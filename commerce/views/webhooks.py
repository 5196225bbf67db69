"""Receive Stripe's events. Each is verified with one connection's secret, and stays with it."""

from importlib import import_module
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from commerce import actions
from commerce.services import own
from sweeps import Context
from sweeps.toolkit.db import scope
from sweeps.toolkit.errors import KeyLost, Problem
from sweeps.toolkit.models import Connection


@csrf_exempt
@require_POST
def stripe(request: HttpRequest) -> HttpResponse:
    """The default's address. A platform's endpoint also sends its Connect accounts' events here."""
    if not settings.STRIPE_WEBHOOK_SECRET:
        return HttpResponse("STRIPE_WEBHOOK_SECRET is not set.", "text/plain", status=404)
    try:
        event = _verified(request, settings.STRIPE_WEBHOOK_SECRET)
    except Problem as problem:
        return HttpResponse(str(problem), "text/plain", status=400)
    if not event.account:
        return _store(event, None)
    with scope.all_workspaces():
        connections = list(_at_stripe().filter(account=event.account))
    return _store(event, *connections)


@csrf_exempt
@require_POST
def stripe_connection(request: HttpRequest, public_id: UUID) -> HttpResponse:
    with scope.all_workspaces():
        connection = _at_stripe().filter(public_id=public_id).first()
    try:
        credentials = own.Credentials.of(connection) if connection else own.Credentials()
    except KeyLost:
        return HttpResponse("The webhook secret cannot be decrypted.", "text/plain", status=503)
    if not (connection and credentials.webhook_secret):
        return HttpResponse("No webhook secret is set for this address.", "text/plain", status=404)
    try:
        event = _verified(request, credentials.webhook_secret)
    except Problem as problem:
        return HttpResponse(str(problem), "text/plain", status=400)
    # A Connect endpoint gets the events of all the platform's accounts, each of which it names.
    if credentials.stripe_account:
        is_own = event.account == credentials.stripe_name(credentials.stripe_account)
    else:
        is_own = event.account in ("", connection.account)
    return _store(event, connection) if is_own else _store(event)


def _at_stripe() -> Any:
    return Connection.objects.usable().filter(kind=own.STRIPE)


def _verified(request: HttpRequest, secret: str) -> Any:
    webhooks = import_module("commerce.services.stripe.webhooks")  # The SDK is optional.
    return webhooks.read_event(request.body, request.headers.get("Stripe-Signature", ""), secret)


def _store(event: Any, *connections: Connection | None) -> HttpResponse:
    """Answer at once. Stripe sends the event again after any answer but a success."""
    for each in connections if event.ref else ():
        with scope.within(each.workspace_id if each else None):
            context = Context(timezone.now(), actor="stripe", connection=each)
            actions.notices.receive_notice(event.id, event.ref, context)
    return HttpResponse(status=204)
