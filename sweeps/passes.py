"""The engine's two sweeps, to which other apps may add passes.

Its own history is bounded. Each retention is a grace period, tunable in admin.
"""

from datetime import timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Concat

from sweeps import Action, Context, Due, Sweep, events, exceptions, register
from sweeps.models import (
    Attempt,
    BulkAction,
    BulkItem,
    Cause,
    Endpoint,
    Event,
    Invitation,
    Membership,
    Operation,
    PassSetting,
    Run,
    RunRequest,
    Schedule,
    Severity,
    SweepException,
    Token,
    Webhook,
    Workspace,
)
from sweeps.monitoring import alerts
from sweeps.runner.history import OLD_TASKS
from sweeps.sql import probed
from sweeps.webhooks import endpoints, sending

register(Workspace, ref="slug", workspace="slug")
register(Membership, ref=f"user__{get_user_model().USERNAME_FIELD}")
register(Schedule, ref="sweep")
register(PassSetting, ref="name")
register(Cause, ref="kind")
register(SweepException, ref=SweepException.NAME)
register(Token, ref="name")
register(Invitation, ref="name")
register(
    Webhook, ref=Concat("event__kind", Value(" "), "event__record_ref", output_field=TextField())
)
register(
    Endpoint,
    ref="host",
    actions={
        "Send its webhooks again": Action(
            endpoints.send_again,
            when=Q(enabled=True),
            retries=[endpoints.FAILING, endpoints.MISSED],
        )
    },
)

deliveries = Sweep("deliveries", every=timedelta(minutes=1))
deliveries.remote(alerts.NEWS, service=alerts.ALERTS, limit=20, audit=False)(alerts.send_alerts)
deliveries.remote(sending.WAITING, service=sending.ENDPOINTS, audit=False)(sending.send_webhooks)

housekeeping = Sweep("housekeeping", every=timedelta(hours=1))


@housekeeping.bulk(
    Due(
        SweepException,
        at="opened_at",
        after=timedelta(days=7),
        when={"It is open and informational": Q(closed_at=None, severity=Severity.INFO)},
    ),
    audit=False,
)
def close_informational_exceptions(notices: QuerySet[SweepException], context: Context) -> None:
    """Close informational exceptions once they are old news."""
    exceptions.close(notices, "Informational, and old.", context)


@housekeeping.bulk(
    Due(Schedule, at="paused_until", when={"The sweep is paused": Q(enabled=False)}), audit=False
)
def clear_ended_pauses(schedules: QuerySet[Schedule], context: Context) -> None:
    """Record the end of pauses that had one. Their sweeps have not waited for this."""
    events.record(schedules, "sweep.resumed", context)
    schedules.update(restarted_at=F("paused_until"), **Schedule.RESUMED)


def _prune(name: str, summary: str, due: Due[Any]) -> None:
    def delete(rows: QuerySet[Any], context: Context) -> None:
        rows.delete()

    delete.__name__, delete.__doc__ = name, summary
    # An event for each pruned row would itself grow without bound.
    housekeeping.bulk(due, audit=False)(delete)


_LATER_ATTEMPT = Attempt.objects.filter(exception=OuterRef("exception"), pk__gt=OuterRef("pk"))
_ITS_LIVE_ENDPOINT = Endpoint.objects.filter(pk=OuterRef("endpoint"), enabled=True)
_ENDPOINT_TROUBLE = SweepException.objects.open().filter(
    record_type=Endpoint._meta.label_lower, record_id=Cast(OuterRef("endpoint"), TextField())
)
_ITS_EXCEPTIONS = SweepException.objects.filter(cause=OuterRef("pk"))

_prune(
    "prune_runs",
    "Delete old runs. The brake reads the last week of them.",
    Due(Run, at="started_at", after=timedelta(days=30)),
)
_prune(
    "prune_attempts",
    "Delete old attempts, except each exception's latest.",
    Due(
        Attempt,
        at="at",
        after=timedelta(days=30),
        when={"A later attempt exists": Exists(_LATER_ATTEMPT)},
    ),
)
_prune(
    "prune_exceptions",
    "Delete exceptions that closed long ago. Open ones are never pruned.",
    Due(SweepException, at="closed_at", after=timedelta(days=90)),
)
_prune(
    "prune_causes",
    "Delete causes whose exceptions are all gone.",
    Due(
        Cause,
        at="last_seen_at",
        after=timedelta(days=90),
        when={"It has no exceptions": ~Exists(_ITS_EXCEPTIONS)},
    ),
)
_prune(
    "prune_webhooks",
    "Delete old webhooks, except those that are still to be sent, or that a person may yet send.",
    Due(
        Webhook,
        at="send_at",
        after=timedelta(days=30),
        when={
            "It is not still being tried": ~Q(Exists(_ITS_LIVE_ENDPOINT), status="pending"),
            "It was delivered, or its endpoint has no exception": Q(status="delivered")
            | ~probed(_ENDPOINT_TROUBLE),
        },
    ),
)
_prune(
    "prune_events",
    "Delete old events.",
    Due(
        Event,
        at="at",
        after=timedelta(days=400),
        when={"No webhook carries it": ~Exists(Webhook.objects.filter(event=OuterRef("pk")))},
    ),
)
_prune(
    "prune_invitations",
    "Delete invitations that expired unused.",
    Due(Invitation, at="expires_at", after=timedelta(days=30)),
)
_prune(
    "prune_operations",
    "Delete calls to outside services that were settled long ago.",
    Due(Operation, at="finished_at", after=timedelta(days=90)),
)
_prune(
    "prune_requests",
    "Delete served requests for a run or a retry.",
    Due(RunRequest, at="finished_at", after=timedelta(days=30)),
)
_prune(
    "prune_bulk_items",
    "Delete the lines of old bulk actions' receipts.",
    Due(
        BulkItem,
        at="action__created_at",
        after=timedelta(days=30),
        when={"It is over": ~BulkItem.UNDER_WAY},
    ),
)
_prune(
    "prune_bulk_actions",
    "Delete the bulk actions that have no lines left.",
    Due(
        BulkAction,
        when={"It has no lines": ~Exists(BulkItem.objects.filter(action=OuterRef("pk")))},
    ),
)
_prune("prune_failed_tasks", "Delete the failures that django-q2 keeps forever.", OLD_TASKS)
