"""The actions on webhook endpoints: add, change, turn on or off, and resend webhooks."""

import secrets
from base64 import b64encode
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import QuerySet

from sweeps import Context, Service
from sweeps.db.encryption import KeyLost
from sweeps.db.sql import among, locked
from sweeps.journal import events, exceptions, outbox
from sweeps.models import Backoff, Endpoint, LaneBreaker, Severity, Webhook, Workspace
from sweeps.problems import Problem
from sweeps.scheduling import coordination
from sweeps.text.wording import counted
from sweeps.webhooks import messages
from sweeps.webhooks.messages import Answer

SERVICE = Service("Webhooks", concurrency=8)

FAILING = "endpoint_failing"
TURNED_OFF = "endpoint_turned_off"
MISSED = "webhooks_missed"

MOST_PER_WORKSPACE = 20
SECRET_OVERLAP = timedelta(days=1)
MOST_OLD_SECRETS = 5


def add(workspace: Workspace, url: str, kinds: list[str], context: Context) -> Endpoint:
    if workspace.endpoints.count() >= MOST_PER_WORKSPACE:
        raise Problem(f"A workspace can have {MOST_PER_WORKSPACE} endpoints. Delete one first.")
    _require_unused(url, workspace.endpoints.all())
    endpoint = Endpoint(workspace=workspace, created_at=context.now)
    endpoint.set_url(url)
    endpoint.set_kinds(kinds)
    endpoint.set_secrets(_secret(), {})
    endpoint.save()
    events.record_one(endpoint, "endpoint.created", context)
    return endpoint


def change(endpoint: Endpoint, url: str | None, kinds: list[str] | None, context: Context) -> None:
    """None keeps the stored value. Waiting webhooks go to the new URL."""
    endpoint.refresh_from_db(from_queryset=locked(_row(endpoint)))
    new_url = None if url is None or endpoint.has_url(url) else url
    kinds = endpoint.kinds.split() if kinds is None else kinds
    if not new_url and sorted(kinds) == endpoint.kinds.split():
        return
    if new_url:
        _require_unused(new_url, endpoint.workspace.endpoints.exclude(pk=endpoint.pk))
        _clear_failing(endpoint, "The endpoint has a new address.", context)
        endpoint.set_url(new_url)
    endpoint.set_kinds(kinds)
    endpoint.save(update_fields=["url", "host", "kinds"])
    events.record_one(endpoint, "endpoint.changed", context)
    _send_now(_row(endpoint), context)


def replace_secret(endpoint: Endpoint, context: Context, *, overlap: bool = True) -> None:
    """With `overlap`, the old secret signs too for a day. Without, every old secret ends now.

    Replacing it again keeps the earlier overlap, since the receiver may still have that secret.
    A secret whose key is lost cannot sign, and so has no overlap.
    """
    endpoint.refresh_from_db(from_queryset=locked(_row(endpoint)))
    until, old = context.now + SECRET_OVERLAP, {}
    if overlap:
        with suppress(KeyLost):
            old = {endpoint.secret.reveal(): until}
            old = endpoint.overlapping_secrets(context.now) | old
    if len(old) > MOST_OLD_SECRETS:
        raise Problem(f"{MOST_OLD_SECRETS} old secrets are still in use. End them now, or wait.")
    endpoint.set_secrets(_secret(), old)
    endpoint.save(update_fields=["secret", "old_secrets"])
    payload = {"until": until.isoformat()} if old else None
    events.record_one(endpoint, "endpoint.secret_replaced", context, payload)


def note_secret_shown(endpoint: Endpoint, context: Context) -> None:
    events.record_one(endpoint, "endpoint.secret_shown", context)


def delete(endpoint: Endpoint, context: Context) -> None:
    this = locked(_row(endpoint))
    _close(this, "The endpoint was deleted.", context, FAILING, TURNED_OFF, MISSED)
    events.record(this, "endpoint.deleted", context)
    this.delete()


def set_enabled(endpoint: Endpoint, enabled: bool, context: Context) -> None:
    """Nothing is queued for an endpoint that is off. Its waiting webhooks stay until pruned."""
    this = locked(_row(endpoint).filter(enabled=not enabled))
    this.update(enabled=enabled, failing_since=None, last_error="")
    how = "on" if enabled else "off"
    events.record(this, f"endpoint.turned_{how}", context)
    _close(this, f"The endpoint was turned {how}.", context, FAILING, TURNED_OFF)
    if enabled:
        _send_now(this, context)


def turn_off_and_report(endpoint: Endpoint, why: str, context: Context) -> None:
    set_enabled(endpoint, False, context)
    _row(endpoint).update(last_error=why)
    message = f"{why} So it was turned off, and new events are not queued for it."
    exceptions.open_for(_row(endpoint), TURNED_OFF, message, context, severity=Severity.ERROR)


def note_success(endpoint: Endpoint, context: Context) -> None:
    _clear_failing(endpoint, "The endpoint accepted a webhook again.", context)


def send_again(endpoints: QuerySet[Endpoint], context: Context) -> str:
    """Send the endpoint's waiting webhooks now, and retry those that were given up."""
    endpoints = locked(endpoints)
    webhooks = Webhook.objects.filter(endpoint__in=endpoints)
    webhooks.filter(status=Webhook.Status.FAILED).update(status=Webhook.Status.PENDING, tries=0)
    _close(endpoints, "The missed webhooks are being sent again.", context, MISSED)
    return f"Asked the runner to send {counted(_send_now(endpoints, context), 'webhook')}."


def replay(webhook: Webhook, context: Context) -> None:
    """Send a webhook again with the same id, so that the receiver can recognize a repeat."""
    endpoint = locked(_row(webhook.endpoint))
    if not endpoint.filter(enabled=True).exists():
        raise Problem("Its endpoint is off. An administrator can turn it on in Settings.")
    this = Webhook.objects.filter(pk=webhook.pk)
    this.update(status=Webhook.Status.PENDING, tries=0, send_at=context.now)
    events.record(this, "webhook.replayed", context)
    if not webhook.endpoint.webhooks.filter(status=Webhook.Status.FAILED).exists():
        _close(endpoint, "The missed webhooks are being sent again.", context, MISSED)
    _start_afresh(webhook.endpoint, this, context)


def discard_waiting(workspace: Workspace, until: datetime, context: Context) -> None:
    waiting = Webhook.objects.filter(workspace=workspace, status=Webhook.Status.PENDING)
    if count := waiting.filter(event__at__lte=until).delete()[0]:
        events.record_one(workspace, "webhooks.discarded", context, {"count": count})


def send_test(endpoint: Endpoint, context: Context) -> Answer:
    """Post a test message now, with no retry. Nothing is stored."""
    content = {
        "type": "endpoint.test",
        "timestamp": context.now.isoformat().replace("+00:00", "Z"),
        "data": {"workspace": endpoint.workspace.slug},
    }
    return post(messages.to(endpoint, f"msg_{secrets.token_hex(16)}", content, context.now))


def _clear_failing(endpoint: Endpoint, resolution: str, context: Context) -> None:
    if endpoint.failing_since:
        _row(endpoint).update(failing_since=None, last_error="")
        _close(_row(endpoint), resolution, context, FAILING)


def _require_unused(url: str, others: QuerySet[Endpoint]) -> None:
    if any(each.has_url(url) for each in others):
        raise Problem("This address is an endpoint already.")


def _send_now(endpoints: QuerySet[Endpoint], context: Context) -> int:
    waiting = Webhook.objects.filter(endpoint__in=endpoints, status=Webhook.Status.PENDING)
    waiting.filter(send_at__gt=context.now).update(send_at=context.now)
    for endpoint in endpoints:
        _start_afresh(endpoint, waiting, context)
    return waiting.count()


def _start_afresh(endpoint: Endpoint, webhooks: QuerySet[Webhook], context: Context) -> None:
    """Forget the failures so far, so that the webhooks go now, and get three more days."""
    LaneBreaker.of(SERVICE.name, endpoint.workspace_id, str(endpoint.pk)).delete()
    keys = map(str, webhooks.values_list("pk", flat=True))
    waits = Backoff.objects.filter(among("record_id", keys), pass_name=outbox.PASS)
    waits.update(unavailable_since=None)
    coordination.prompt(outbox.PASS, webhooks, context)


def next_try_at(webhook: Webhook) -> datetime:
    lane = LaneBreaker.of(SERVICE.name, webhook.workspace_id, str(webhook.endpoint_id))
    quiet = LaneBreaker.objects.filter(pk=lane.pk, is_open=True).values_list("quiet_until")
    waits = Backoff.objects.filter(pass_name=outbox.PASS, record_id=str(webhook.pk))
    times = (time for (time,) in (*quiet, *waits.values_list("next_try_at")) if time)
    return max([webhook.send_at, *times])


def _close(endpoints: QuerySet[Endpoint], resolution: str, context: Context, *kinds: str) -> None:
    for kind in kinds:
        exceptions.close_for(endpoints, kind, resolution, context)


def post(message: messages.Message) -> Answer:
    # Imported late: with Apprise, httpx would add a quarter to every process's start-up time.
    from sweeps.webhooks import posting  # noqa: PLC0415

    return posting.post(message)


def _row(endpoint: Endpoint) -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(pk=endpoint.pk)


def _secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
