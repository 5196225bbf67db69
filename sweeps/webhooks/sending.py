"""The pass that sends webhooks.

Each endpoint has a lane of its own, so the engine keeps a slow or failing endpoint from affecting
any other, and decides when to try again. An endpoint has one exception however many webhooks wait.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q

from sweeps import Call, Context, Due, Later, Unavailable
from sweeps.db.encryption import KeyLost
from sweeps.db.sql import load_all, update_all
from sweeps.declare.services import Answered
from sweeps.journal import exceptions
from sweeps.models import Endpoint, Severity, Webhook
from sweeps.text.wording import duration
from sweeps.webhooks import endpoints, messages
from sweeps.webhooks.messages import Answer

REPORT_AFTER = timedelta(minutes=5)
GIVE_UP_AFTER, FEWEST_TRIES = timedelta(days=3), 10  # A webhook is given up after both.
TURN_OFF_AFTER = timedelta(days=7)
LONGEST_GAP = timedelta(days=2)  # A longer time with no tries says nothing about an endpoint.

GONE = 410
SEEMS_DOWN = (0, GONE, 429, *range(502, 600))

WAITING = Due(
    Webhook,
    at="send_at",
    when={
        "It has not been delivered or given up": Q(status=Webhook.Status.PENDING),
        "Its endpoint is on": Exists(
            Endpoint.objects.filter(pk=OuterRef("endpoint"), enabled=True)
        ),
    },
    lock="endpoint",
)
_TRY = ["status", "tries", "tried_at", "send_at", "answer"]


class NotAccepted(Unavailable):
    def __init__(self, request: Any, answer: Answer) -> None:
        wait = timedelta(seconds=answer["retry_after"])
        is_down = answer["status"] in SEEMS_DOWN or bool(wait)
        super().__init__(answer["words"], retry_after=wait, outage=is_down or None)
        self.request, self.answer = request, answer


class send_webhooks:
    """Send each event to the endpoints that asked for it, and retry for three days."""

    def prepare_all(self, webhooks: Sequence[Webhook], context: Context) -> list[Call | Later]:
        for name in ("endpoint", "event", "workspace"):
            load_all(webhooks, name)
        return [_prepare(each, context.now) for each in webhooks]

    def call(self, call: Call) -> Answer:
        if not messages.was_accepted(answer := endpoints.post(call.request)):
            raise NotAccepted(call.request, answer)
        return answer

    def settle_all(
        self, batch: Sequence[Answered[Webhook]], context: Context
    ) -> list[Later | None]:
        load_all([each.record for each in batch], "endpoint")
        delivered = [
            webhook
            for webhook, call, answer in batch
            if _count_try(webhook, call.request, answer, context)
        ]
        for webhook in delivered:
            webhook.status, webhook.send_at = Webhook.Status.DELIVERED, context.now
        update_all(delivered, _TRY)
        if delivered:
            endpoints.note_success(delivered[0].endpoint, context)
        again = Later(context.now, "It or its endpoint was changed while it was being sent.")
        return [again if each.record.status == Webhook.Status.PENDING else None for each in batch]

    def note_unavailable(
        self, webhook: Webhook, error: NotAccepted, since: datetime, context: Context
    ) -> None:
        if not _count_try(webhook, error.request, error.answer, context):
            return
        if context.now - since >= GIVE_UP_AFTER and webhook.tries >= FEWEST_TRIES:
            webhook.status, webhook.send_at = Webhook.Status.FAILED, context.now
            message = "It has missed webhooks, which were given up after three days of tries."
            this = Endpoint.objects.filter(pk=webhook.endpoint_id)
            exceptions.open_for(this, endpoints.MISSED, message, context, severity=Severity.ERROR)
        webhook.save(update_fields=_TRY)
        _note_failure(webhook.endpoint, error.answer, context)


def _prepare(webhook: Webhook, now: datetime) -> Call | Later:
    try:
        message = messages.to(webhook.endpoint, webhook.message_id, messages.body(webhook), now)
    except KeyLost as lost:
        return lost.later(now)
    # `lookup` keeps a call, with its secret, from being stored. The id makes repeats safe.
    return Call("post", {**message, "version": _version(webhook)}, lookup=True)


def _version(webhook: Webhook) -> list[object]:
    return [webhook.endpoint.url.ciphertext, webhook.endpoint.secret.ciphertext, webhook.tries]


def _count_try(webhook: Webhook, request: Any, answer: Answer, context: Context) -> bool:
    """False if the endpoint has changed, or an unacknowledged commit has counted the try."""
    if _version(webhook) != request["version"]:
        return False
    webhook.tries, webhook.tried_at, webhook.answer = (
        webhook.tries + 1,
        context.now,
        answer["words"],
    )
    return True


def _note_failure(endpoint: Endpoint, answer: Answer, context: Context) -> None:
    is_continuous = endpoint.failed_at and context.now - endpoint.failed_at <= LONGEST_GAP
    endpoint.failing_since = (is_continuous and endpoint.failing_since) or context.now
    endpoint.failed_at = context.now
    endpoint.last_error = answer["words"]
    endpoint.save(update_fields=["failing_since", "failed_at", "last_error"])

    failing_for = context.now - endpoint.failing_since
    if answer["status"] == GONE:
        endpoints.turn_off_and_report(endpoint, "It answered 410 Gone.", context)
    elif failing_for >= TURN_OFF_AFTER:
        why = f"It took nothing for {duration(failing_for)}."
        endpoints.turn_off_and_report(endpoint, why, context)
    elif failing_for >= REPORT_AFTER:
        exceptions.open_for(
            Endpoint.objects.filter(pk=endpoint.pk),
            endpoints.FAILING,
            f"It takes no webhooks. They are kept, and tried again. {answer['words']}",
            context,
            payload={"status": answer["status"]},
        )
