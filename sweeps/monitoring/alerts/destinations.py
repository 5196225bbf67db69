"""The actions on destinations: add, test, remove and forget.

The installation's destinations are its `ALERT_URLS`. Each has a row, which holds a digest of its
URL and never the URL itself. A workspace's row holds its URL encrypted, and a keyed digest, so that
the database alone cannot confirm a guess at a password in it.
"""

from datetime import timedelta
from hashlib import sha256
from typing import TYPE_CHECKING

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.crypto import salted_hmac

from sweeps import Context, Due, Unavailable
from sweeps.db.encryption import Secret, lost
from sweeps.db.sql import locked
from sweeps.journal import events, exceptions
from sweeps.models import Alert, Destination, Incident, Severity, Workspace
from sweeps.monitoring import config
from sweeps.monitoring.alerts import messages
from sweeps.problems import Problem

if TYPE_CHECKING:
    from sweeps.monitoring.alerts.channels.base import Channel

FAILING = "alert_channel_failed"
LEFT_OPEN = "alert_left_open"

MOST_PER_WORKSPACE = 10
TEST_LASTS = timedelta(minutes=1)  # A pager tells nobody of an incident that ends at once.
RESOLVE_WITHIN = timedelta(hours=1)  # After a destination is removed.


def channel(url: str, *, is_guarded: bool) -> "Channel":
    # Imported late: Apprise and httpx would add a quarter to every process's start-up time.
    from sweeps.monitoring.alerts import channels  # noqa: PLC0415

    return channels.for_url(url, is_guarded=is_guarded)


def digest(url: str) -> str:
    return sha256(url.encode(errors="replace")).hexdigest()


def listed() -> dict[str, str]:
    """The installation's URLs, by digest."""
    return {digest(url): url for url in config.alert_urls()}


def url_of(destination: Destination) -> str:
    return destination.url.reveal() if destination.url else listed()[destination.digest]


def of_installation() -> list[Destination]:
    """A row for each of its URLs. Call this in the installation's scope."""
    found = {}
    for number, url in enumerate(config.alert_urls(), 1):
        name = config.alert_url_name(number, url)
        found[url], _ = Destination.objects.update_or_create(
            workspace=None, digest=digest(url), defaults={"name": name}
        )
    return [*found.values()]


def add(workspace: Workspace, name: str, url: str, severity: str, context: Context) -> Destination:
    """The new destination is also told of the incidents that are open now.

    One with this name and service whose key is lost gets the address, and keeps its waiting alerts.
    """
    from sweeps.monitoring.alerts import channels  # noqa: PLC0415  As in `channel`.

    sender, others = channels.checked(url), Destination.objects.of(workspace.pk)
    keyed = salted_hmac(__name__, url.encode(errors="replace"), algorithm="sha256").hexdigest()
    address = {"url": Secret.of(url), "digest": keyed}
    # A digest changes with the key, so it only stops two requests that add one address at once.
    for same in others.exclude(lost("url")):
        if url_of(same) == url:
            raise _taken(same)
    for same in others.filter(lost("url"), name=name, service=sender.service):
        others.filter(pk=same.pk).update(**address, severity=severity)
        Incident.objects.filter(workspace=workspace).update(audience="")
        events.record_one(same, "destination.restored", context)
        return same
    if others.count() >= MOST_PER_WORKSPACE:
        raise Problem(f"A workspace can have {MOST_PER_WORKSPACE} destinations. Remove one first.")
    destination, is_new = others.get_or_create(
        workspace=workspace,
        digest=keyed,
        defaults={
            **address,
            "name": name,
            "severity": severity,
            "service": sender.service,
            "is_pager": sender.is_pager,
        },
    )
    if not is_new:
        raise _taken(destination)
    Incident.objects.filter(workspace=workspace).update(audience="")
    events.record_one(destination, "destination.created", context)
    return destination


def _taken(destination: Destination) -> Problem:
    return Problem(f"This address is a destination already, named {destination}.")


def send_test(destination: Destination, context: Context) -> None:
    """Send a test now, or raise `Problem`. On a pager, the runner resolves it a little later."""
    sender = channel(url_of(destination), is_guarded=destination.is_guarded)
    message = messages.test(destination.workspace, context)
    ending = messages.ending(message, "The test is over.")
    is_observing = destination.workspace is not None and destination.workspace.observing
    try:
        sender.send(message)
        if sender.is_pager and is_observing:  # There, the runner sends nothing.
            sender.send(ending)
    except Unavailable as error:
        raise Problem(f"The test did not go through {destination}. {error}") from None
    if sender.is_pager and not is_observing:
        destination.alerts.create(
            workspace=destination.workspace,
            key=message["key"],
            message=ending,
            due_at=context.now + TEST_LASTS,
            needs_resolve=True,
        )


def remove(destination: Destination, context: Context) -> None:
    """It hears nothing new. On a pager, its open incidents are resolved before it is forgotten."""
    this = locked(Destination.objects.of(destination.workspace_id).filter(pk=destination.pk))
    events.record(this, "destination.removed", context)
    this.update(removed_at=context.now)
    exceptions.close_for(this, FAILING, "The destination was removed.", context)
    if not destination.is_pager:
        destination.alerts.all().delete()
    end(destination.alerts.all(), "Alerts are no longer sent here.", context)
    if not destination.alerts.exists():
        this.delete()


def end(alerts: QuerySet[Alert], why: str, context: Context) -> None:
    for alert in alerts.exclude(message__status="cleared"):
        ending = messages.ending(alert.message, why)
        Alert.objects.filter(pk=alert.pk).update(message=ending, due_at=context.now)


def _is_gone(context: Context) -> Q:
    has_alerts = Q(Exists(Alert.objects.filter(destination=OuterRef("pk"))))
    is_overdue = Q(removed_at__lte=context.now - RESOLVE_WITHIN)
    removed = Q(removed_at__isnull=False) & (is_overdue | ~has_alerts)
    # No URLs at all may only mean that somebody ran a command without the runner's environment.
    return removed | Q(~Q(digest__in=listed()), workspace=None) if listed() else removed


GONE = Due(Destination, when={"It was removed, and can be sent nothing more": _is_gone})


def forget_destinations(destination: Destination, context: Context) -> None:
    """Delete each removed alert destination, and report any incident that it still has open."""
    this = Destination.objects.filter(pk=destination.pk)
    exceptions.close_for(this, FAILING, "The destination was removed.", context)
    if destination.alerts.filter(needs_resolve=True).exists():
        why = "It was removed while it had open incidents. Close them there by hand."
        report_left_open(destination, why, context)
    # Its replacement may reach the same service, where its resolves have closed the same keys.
    alike = Destination.objects.of(destination.workspace_id).filter(service=destination.service)
    Alert.objects.filter(destination__in=alike, needs_resolve=True).update(due_at=context.now)
    this.delete()


def report_left_open(destination: Destination, message: str, context: Context) -> None:
    this = Destination.objects.filter(pk=destination.pk)
    exceptions.open_for(this, LEFT_OPEN, message, context, severity=Severity.WARNING)
