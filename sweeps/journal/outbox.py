"""Queue a webhook per event and endpoint, so that a change and its webhooks commit together."""

from django.db.models import F, Q, QuerySet

from sweeps.db.sql import Statement, any_row, compiled, insert_from
from sweeps.declare.context import Context
from sweeps.declare.passes import pass_named
from sweeps.models import Endpoint, Event, Webhook
from sweeps.scheduling import run_requests

PASS = "deliveries.send_webhooks"

offered: set[str] = set()  # The kinds of event that are sent as webhooks. They are public.


def offer(noun: str, *verbs: str) -> None:
    offered.update(f"{noun}.{each}" for each in verbs)


def may_want(kind: str) -> bool:
    return kind in offered and _any_endpoint()


def queue(events: QuerySet[Event], kind: str, context: Context) -> None:
    wanted = events.filter(
        Q(workspace__endpoints__kinds="") | Q(workspace__endpoints__kinds__contains=f" {kind} "),
        workspace__endpoints__enabled=True,
    )
    queued = insert_from(
        Webhook,
        wanted.order_by("pk"),
        workspace=F("workspace"),
        endpoint=F("workspace__endpoints"),
        event=F("pk"),
        send_at=context.now,
    )
    if queued and events.filter(workspace__observing=False).exists():
        run_requests.file_on_commit(pass_named(PASS), context)


@compiled
def _any_endpoint() -> Statement[bool]:
    return any_row(Endpoint.objects.filter(enabled=True))
