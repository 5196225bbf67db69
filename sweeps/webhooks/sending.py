"""The pass that sends webhooks.

A failing endpoint affects no other endpoint: it opens no breaker, and has one exception however
many webhooks wait. An endpoint that seems down, or fails slowly, rests between tries, so its
backlog uses up neither tries nor the run's time. An endpoint that refuses one webhook still gets
the others.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q

from sweeps import Call, Context, Due, Later, Service
from sweeps.db.sql import load
from sweeps.declare.due import AsOf
from sweeps.journal import exceptions
from sweeps.models import Endpoint, Severity, Webhook
from sweeps.text.wording import duration
from sweeps.webhooks import endpoints, messages
from sweeps.webhooks.messages import Answer

# After the first failure, the second, and so on: about three days in all.
DELAYS = [timedelta(minutes=each) for each in (1, 5, 30, 120, 300, 600, 840, 1200, 1440)]
REST = timedelta(seconds=30)
REPORT_AFTER = timedelta(minutes=5)
TURN_OFF_AFTER = timedelta(days=7)

# Endpoints are called in parallel, but each gets one webhook at a time: `WAITING` locks it.
ENDPOINTS = Service("Webhooks", concurrency=8)

GONE = 410
SEEMS_DOWN = (0, 429, *range(502, 600))
SLOW_SECONDS = 1


@AsOf
def _endpoint_is_ready(now: datetime) -> Exists:
    endpoint = Endpoint.objects.filter(pk=OuterRef("endpoint"), enabled=True)
    return Exists(endpoint.filter(Q(resting_until=None) | Q(resting_until__lte=now)))


WAITING = Due(
    Webhook,
    at="send_at",
    when={
        "It has not been delivered or given up": Q(status=Webhook.Status.PENDING),
        "Its endpoint is on, and not resting after a failure": _endpoint_is_ready,
    },
    lock="endpoint",
)


class send_webhooks:
    """Send each event to the endpoints that asked for it, and retry for three days."""

    def prepare(self, webhook: Webhook, context: Context) -> Call:
        load(webhook, "endpoint", "event", "workspace")
        message = messages.to(webhook.endpoint, webhook.message_id, messages.body(webhook))
        # `lookup` keeps the call, with its secret, from being stored. The id makes repeats safe.
        return Call("post", {**message, "tries": webhook.tries}, lookup=True)

    def call(self, call: Call) -> Any:
        return endpoints.post(call.request)

    def settle(
        self, webhook: Webhook, call: Call, answer: Answer, context: Context
    ) -> Later | None:
        load(webhook, "endpoint")
        endpoint = webhook.endpoint
        if (endpoint.url, endpoint.secret) != (call.request["url"], call.request["secret"]):
            return Later(context.now, "Its endpoint was changed while it was being sent.")
        # After an unacknowledged commit this runs again, and the try may be counted already.
        if webhook.tries == call.request["tries"]:
            _count_try(webhook, answer, context)
        is_waiting = webhook.status == Webhook.Status.PENDING
        return Later(webhook.send_at, answer["words"]) if is_waiting else None


def _count_try(webhook: Webhook, answer: Answer, context: Context) -> None:
    webhook.tries += 1
    webhook.tried_at = webhook.send_at = context.now
    webhook.answer = answer["words"]
    if messages.was_accepted(answer):
        webhook.status = Webhook.Status.DELIVERED
        endpoints.note_success(webhook.endpoint, context)
    else:
        _plan_retry(webhook, answer, context)
        _note_failure(webhook.endpoint, answer, context)
    webhook.save(update_fields=["status", "tries", "tried_at", "send_at", "answer"])


def _plan_retry(webhook: Webhook, answer: Answer, context: Context) -> None:
    if webhook.tries <= len(DELAYS):
        webhook.send_at += max(DELAYS[webhook.tries - 1], timedelta(seconds=answer["retry_after"]))
        return
    webhook.status = Webhook.Status.FAILED
    message = "It has missed webhooks, which were given up after three days of tries."
    this = Endpoint.objects.filter(pk=webhook.endpoint_id)
    exceptions.open_for(this, endpoints.MISSED, message, context, severity=Severity.ERROR)


def _note_failure(endpoint: Endpoint, answer: Answer, context: Context) -> None:
    # A long gap with no tries says nothing about the endpoint, so start counting again.
    is_continuous = endpoint.failed_at and context.now - endpoint.failed_at <= 2 * DELAYS[-1]
    endpoint.failing_since = (is_continuous and endpoint.failing_since) or context.now
    endpoint.failed_at = context.now
    endpoint.last_error = answer["words"]
    if answer["status"] in SEEMS_DOWN or answer["retry_after"] or answer["seconds"] > SLOW_SECONDS:
        endpoint.resting_until = context.now + max(REST, timedelta(seconds=answer["retry_after"]))
    endpoint.save(update_fields=["failing_since", "failed_at", "last_error", "resting_until"])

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
