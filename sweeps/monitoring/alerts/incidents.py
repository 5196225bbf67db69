"""The passes that keep one incident for each cause that needs a person, and queue its alerts.

An incident ends only when its cause's last exception closes, since a snooze is not a recovery.

A pager notifies nobody of a key that it has open. So growth goes to it as a follow-up, with a key
of its own, which ends with the next follow-up or with the incident.
"""

from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from sweeps import Context, Due
from sweeps.db import scope
from sweeps.db.sql import among
from sweeps.journal import causes
from sweeps.models import Alert, Cause, Destination, Incident, Severity, SweepException
from sweeps.monitoring.alerts import destinations, messages
from sweeps.monitoring.alerts.messages import Message

QUIET_FOR = timedelta(minutes=15)  # The least time between two alerts of one incident.


def _has_a_listener(context: Context) -> Q:
    own = Destination.objects.of(OuterRef("workspace")).hearing(OuterRef("severity"))
    return Q(pk__isnull=False) if destinations.listed() else Q(Exists(own))


UNANNOUNCED = Due(
    Cause,
    when={
        # Implied by the last condition, which the quick `Due.may_match` cannot use.
        "It is open, and more than informational": Q(~Q(severity=Severity.INFO), open_count__gt=0),
        "It has no incident": ~Exists(Incident.objects.filter(cause=OuterRef("pk"))),
        "A destination would hear of it": _has_a_listener,
        "It needs a person": lambda context: causes.having(causes.unattended(context.now)),
    },
)


def open_incidents(cause: Cause, context: Context) -> None:
    """Open an incident for each cause that needs a person, and queue its alerts."""
    incident = Incident.objects.create(
        workspace=cause.workspace,
        cause=cause,
        key=Incident.new_key(),
        severity=cause.severity,
        started_at=context.now,
        told_at=context.now,
    )
    _take_news(cause, context)
    _reach_every_destination(incident, context)


def _news(now: datetime) -> QuerySet[SweepException]:
    """The exceptions that need a person, and are new or larger since their last alert."""
    return causes.unattended(now).filter(Q(alerted_stake=None) | Q(stake__gt=F("alerted_stake")))


def _has_changed(context: Context) -> Q:
    has_news = Exists(_news(context.now).filter(cause=OuterRef("cause")))
    has_grown = Q(has_news, told_at__lte=context.now - QUIET_FOR)
    has_new_listener = ~Q(audience=_audience()) if destinations.listed() else Q(audience="")
    return Q(cause__open_count=0) | has_grown | has_new_listener


CHANGED = Due(Incident, when={"It has cleared or grown, or has a new destination": _has_changed})


def update_incidents(incident: Incident, context: Context) -> None:
    """End each incident whose cause has cleared, and alert again about each that has grown."""
    cause = incident.cause
    if incident.is_inherited or cause.open_count:
        _reach_every_destination(incident, context)
    if not cause.open_count:
        _queue_end(incident, context)
        incident.delete()
    elif incident.told_at <= context.now - QUIET_FOR and (news := _take_news(cause, context)):
        grown = SweepException.objects.filter(among("pk", news))
        _queue_growth(incident, messages.grew(incident, grown), context)
        Incident.objects.filter(pk=incident.pk).update(told_at=context.now)


def _take_news(cause: Cause, context: Context) -> list[int]:
    """Mark the cause's news as told. A locked exception is left for the next alert."""
    news = _news(context.now).filter(cause=cause).select_for_update(skip_locked=True, no_key=True)
    pks = list(news.values_list("pk", flat=True))
    SweepException.objects.filter(among("pk", pks)).update(alerted_stake=Coalesce("stake", 0))
    return pks


def _audience() -> str:
    return destinations.digest(" ".join(destinations.listed()))


def _reach_every_destination(incident: Incident, context: Context) -> None:
    """Queue the opening alert for each destination that should have it, and has not."""
    message, cause = messages.opened(incident), incident.cause
    with scope.within_background(incident.workspace_id, None):
        own = Destination.objects.of(incident.workspace_id).hearing(incident.severity)
        alerts = []
        for each in [*destinations.of_installation(), *own]:
            if cause.kind == destinations.FAILING and each.last_error:
                continue  # Once repaired, it would page somebody about its own past failure.
            alert = Alert(destination=each, key=incident.key, message=message, due_at=context.now)
            alert.workspace_id = each.workspace_id
            if incident.is_inherited and not each.is_guarded:
                _inherit(alert, messages.title(cause))
            alerts.append(alert)
        Alert.objects.bulk_create(alerts, ignore_conflicts=True)
    is_inherited = incident.is_inherited and not destinations.listed()
    Incident.objects.filter(pk=incident.pk).update(audience=_audience(), is_inherited=is_inherited)


def _inherit(alert: Alert, title: str) -> None:
    """Version 0.1 has sent this alert, unless its destination is one that 0.1 did not know."""
    channel = destinations.channel(destinations.url_of(alert.destination), is_guarded=False)
    if not channel.repeat_every:
        alert.due_at, alert.needs_resolve = None, channel.is_pager
        alert.former_title = title if channel.is_pager else ""


def _queue_growth(incident: Incident, message: Message, context: Context) -> None:
    """The message replaces any that still waits, as each says all that is true now."""
    key = f"{incident.key}-{context.now:%Y%m%d%H%M}"
    follow_up = {**message, "key": key, "started_at": context.now.isoformat()}
    with scope.within_background(incident.workspace_id, None):
        _end_follow_ups(incident, "A newer alert replaces it.", context)
        for alert in _alerts(key=incident.key):
            if alert.needs_resolve:
                alert.destination.alerts.create(
                    workspace_id=alert.workspace_id, key=key, message=follow_up, due_at=context.now
                )
            else:
                Alert.objects.filter(pk=alert.pk).update(message=message, due_at=context.now)


def _queue_end(incident: Incident, context: Context) -> None:
    message = messages.cleared(incident)
    with scope.within_background(incident.workspace_id, None):
        _end_follow_ups(incident, message["body"], context)
        _alerts(key=incident.key).update(message=message, due_at=context.now)


def _end_follow_ups(incident: Incident, why: str, context: Context) -> None:
    destinations.end(_alerts(key__startswith=f"{incident.key}-"), why, context)


def _alerts(**which: str) -> QuerySet[Alert]:
    return Alert.objects.filter(**which, destination__removed_at=None)
