"""The pages of sent and pending webhooks. Endpoints are set up under Settings."""

import json

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from sweeps.actions.record_actions import require_live
from sweeps.db import scope
from sweeps.db.sql import containing
from sweeps.models import Endpoint, Webhook
from sweeps.views.kit.console import Console, require_operator
from sweeps.views.kit.matches import named
from sweeps.views.kit.pages import click, list_page, page
from sweeps.views.kit.paging import newest_first
from sweeps.views.records.buttons import buttons
from sweeps.webhooks import endpoints, messages


@list_page
def webhook_list(console: Console) -> HttpResponse:
    chosen, found = console.filters, _visible(console)
    endpoint = None
    if pk := chosen.get("endpoint"):
        endpoint = get_object_or_404(console.access.visible(Endpoint.objects.all()), pk=pk)
        found = found.filter(endpoint=endpoint)
    if text := chosen.get("q"):
        found = found.filter(containing("event__record_ref", text) | named("event__kind", text))
    if endpoint is None:
        found = console.focus.visible(found)
    show = chosen["show"] if chosen.get("show") in Webhook.Status.values else "all"
    if show != "all":
        found = found.filter(status=show)
    listed = newest_first(found, chosen.get("before"))
    return console.render(
        "sweeps/webhooks.html",
        chosen=chosen,
        endpoint=endpoint,
        buttons=buttons(console, endpoint) if endpoint else [],
        tabs=["all", *Webhook.Status.values],
        show=show,
        rows=[(row, _can_send(console, row)) for row in listed.rows],
        older=listed.older,
    )


@page
def detail(console: Console, pk: int) -> HttpResponse:
    webhook = get_object_or_404(_visible(console), pk=pk)
    return console.render(
        "sweeps/webhook.html",
        webhook=webhook,
        body=json.dumps(messages.body(webhook), indent=2, ensure_ascii=False),
        next_try_at=endpoints.next_try_at(webhook),
        can_operate=_can_send(console, webhook),
    )


@click
def replay(console: Console, pk: int) -> str:
    webhook = get_object_or_404(_visible(console), pk=pk)
    require_operator(console.access.can_operate(webhook.workspace_id), "send a webhook again")
    require_live(webhook.workspace_id)
    with scope.within(webhook.workspace_id):
        endpoints.replay(webhook, console.context())
    return console.queued(f"a replay of {webhook.event.kind} to {webhook.endpoint}")


def _can_send(console: Console, webhook: Webhook) -> bool:
    return console.access.can_operate(webhook.workspace_id) and not webhook.workspace.observing


def _visible(console: Console) -> QuerySet[Webhook]:
    # Not `select_related`: PostgreSQL would join every webhook before it picked one page of them.
    webhooks = Webhook.objects.prefetch_related("workspace", "endpoint", "event")
    return console.access.visible(webhooks)
