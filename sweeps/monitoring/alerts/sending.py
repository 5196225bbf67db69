"""The pass that sends alerts.

Each destination has a lane of its own, so one that is slow or failing delays no other. An alert is
tried until its destination accepts it or is removed.
"""

from datetime import datetime, timedelta
from typing import TypedDict

from django.db.models import Exists, OuterRef, Q

from sweeps import Call, Context, Due, Later, Service, Unavailable
from sweeps.db import scope
from sweeps.db.encryption import KeyLost
from sweeps.journal import exceptions
from sweeps.models import Alert, Destination, Incident, Severity
from sweeps.monitoring.alerts import destinations
from sweeps.monitoring.alerts.messages import Message
from sweeps.text.errors import describe

REPORT_AFTER = timedelta(minutes=5)


def _is_configured() -> bool:
    if destinations.listed():
        return True
    with scope.all_workspaces():
        return Destination.objects.filter(workspace__isnull=False).exists()


SERVICE = Service("alerts", configured=_is_configured, concurrency=8)


def _has_an_address(context: Context) -> Q:
    is_listed = Q(pk=OuterRef("destination"), digest__in=destinations.listed())
    return Q(workspace__isnull=False) | Q(Exists(Destination.objects.filter(is_listed)))


WAITING = Due(
    Alert,
    at="due_at",
    when={"Its destination's address is known": _has_an_address},
    lock="destination",
)


class Receipt(TypedDict):
    is_pager: bool
    repeat_in: float | None  # Seconds.
    is_left_open: bool


class send_alerts:
    """Send each destination the latest alert of each incident, until it is accepted."""

    def prepare(self, alert: Alert, context: Context) -> Call | Later:
        destination = alert.destination
        try:
            url = destinations.url_of(destination)
        except KeyLost as lost:
            return lost.later(context.now)
        others = destination.alerts.exclude(former_title="").exclude(message__status="cleared")
        request = {
            "url": url,
            "is_guarded": destination.is_guarded,
            "message": alert.message,
            "former_title": alert.former_title,
            "others": list(others.values_list("former_title", flat=True)),
        }
        # `lookup` keeps a call, with its secret, from being stored. The key makes repeats safe.
        return Call("send", request, lookup=True)

    def call(self, call: Call) -> Receipt:
        request, is_left_open = call.request, False
        channel = destinations.channel(request["url"], is_guarded=request["is_guarded"])
        message: Message = request["message"]
        channel.send(message)
        if message["status"] == "cleared" and request["former_title"]:
            key = channel.former_key(request["former_title"])
            is_left_open = not key
            # Version 0.1 could give several causes one key, which must outlast them all.
            if key and key not in map(channel.former_key, request["others"]):
                channel.send({**message, "key": key})
        repeat_in = channel.repeat_every.total_seconds() if channel.repeat_every else None
        return Receipt(is_pager=channel.is_pager, repeat_in=repeat_in, is_left_open=is_left_open)

    def settle(self, alert: Alert, call: Call, receipt: Receipt, context: Context) -> Later | None:
        this, destination = Alert.objects.filter(pk=alert.pk), alert.destination
        this.update(needs_resolve=receipt["is_pager"], failing_since=None, error="")
        if alert.failing_since and not destination.last_error:
            _note_recovery(destination, context)
        if alert.message != call.request["message"]:
            return Later(context.now, "The incident changed while its alert was being sent.")
        if receipt["is_left_open"]:
            why = (
                "Trouble that version 0.1 alerted it to has cleared. That version gave incidents"
                " no key to resolve them by, so close them there by hand."
            )
            destinations.report_left_open(destination, why, context)
        if alert.message["status"] == "cleared":
            this.delete()
        else:
            seconds = receipt["repeat_in"]
            this.update(due_at=context.now + timedelta(seconds=seconds) if seconds else None)
        return None

    def note_unavailable(
        self, alert: Alert, error: Unavailable, since: datetime, context: Context
    ) -> None:
        failing_since, why = alert.failing_since or context.now, describe(error)
        Alert.objects.filter(pk=alert.pk).update(failing_since=failing_since, error=why)
        if context.now - failing_since >= REPORT_AFTER:
            exceptions.open_for(
                Destination.objects.filter(pk=alert.destination_id, removed_at=None),
                destinations.FAILING,
                f"It is not taking alerts. They are kept, and tried again.\n{why}",
                context,
                severity=Severity.ERROR,
                payload={"error": why},
            )


def is_down() -> bool:
    """Whether the installation has URLs, and every one of them is failing."""
    listed = destinations.listed()
    rows = Destination.objects.filter(workspace=None, digest__in=listed)
    return bool(listed) and rows.failing().count() == len(listed)


def _note_recovery(destination: Destination, context: Context) -> None:
    this = Destination.objects.filter(pk=destination.pk)
    exceptions.close_for(this, destinations.FAILING, "It accepted its alerts.", context)
    # While it was failing, it was not told of other destinations that fail.
    missed = Incident.objects.filter(workspace=destination.workspace_id)
    missed.filter(cause__kind=destinations.FAILING).update(audience="")
