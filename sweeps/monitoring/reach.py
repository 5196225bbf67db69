"""Find the open errors that no channel would bring to anybody."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from django.db.models import Exists, OuterRef, Q, QuerySet

from sweeps.db import scope
from sweeps.db.encryption import lost
from sweeps.models import Cause, Destination, Endpoint, Severity
from sweeps.monitoring.alerts import destinations, sending
from sweeps.scheduling import coordination
from sweeps.tenancy.access import Access

NOBODY = Q(pk__in=[])

_ALERT_PASSES = ("deliveries.open_incidents", "deliveries.send_alerts")
_channels: list[Callable[[], Q]] = []


def channel(reaches: Callable[[], Q]) -> Callable[[], Q]:
    """Declare a way of telling people. Its function matches the causes that it would deliver."""
    _channels.append(reaches)
    return reaches


def webhook_of(kind: str) -> Q:
    """For a channel: matches causes whose workspace has a working endpoint for these events."""
    if coordination.is_stopped("deliveries.send_webhooks"):
        return NOBODY
    endpoints = Endpoint.objects.filter(
        Q(kinds="") | Q(kinds__contains=f" {kind} "), enabled=True, failing_since=None
    ).exclude(lost(*Endpoint.SECRETS))
    return Q(Exists(endpoints.filter(workspace=OuterRef("workspace"))))


def unheard(access: Access) -> QuerySet[Cause]:
    """The visible causes of open errors that reach nobody. Observing workspaces send nothing."""
    errors = Cause.objects.filter(severity=Severity.ERROR, open_count__gt=0)
    errors = access.visible(errors.exclude(workspace__observing=True))
    if not errors.exists():
        return errors.none()
    return errors.exclude(reduce(or_, (reaches() for reaches in _channels)))


@channel
def _alerts() -> Q:
    if any(map(coordination.is_stopped, _ALERT_PASSES)):
        return NOBODY
    if destinations.listed():
        with scope.all_workspaces():  # A member cannot read the installation's destinations.
            if not sending.is_down():
                return ~NOBODY
    own = Destination.objects.of(OuterRef("workspace")).hearing(Severity.ERROR)
    return Q(Exists(own.working()))
