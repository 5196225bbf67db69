"""The sweep that prunes old history. Retention is each pass's grace period, editable in admin."""

from datetime import timedelta
from functools import partial

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from sweeps import Context, Due, Sweep
from sweeps.db.sql import probed
from sweeps.declare.pruning import prune
from sweeps.journal import events, exceptions
from sweeps.models import (
    Attempt,
    BulkAction,
    BulkItem,
    Cause,
    Endpoint,
    Event,
    Invitation,
    Operation,
    Run,
    RunRequest,
    Schedule,
    Severity,
    SweepException,
    Webhook,
)
from sweeps.runner.history import OLD_TASKS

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
    """Close old informational exceptions."""
    exceptions.close(notices, "Informational, and old.", context)


@housekeeping.bulk(
    Due(Schedule, at="paused_until", when={"The sweep is paused": Q(enabled=False)}), audit=False
)
def clear_ended_pauses(schedules: QuerySet[Schedule], context: Context) -> None:
    """Record that a timed pause has ended. The sweep resumes on time even without this."""
    events.record(schedules, "sweep.resumed", context)
    schedules.update(restarted_at=F("paused_until"), **Schedule.RESUMED)


_LATER_ATTEMPT = Attempt.objects.filter(exception=OuterRef("exception"), pk__gt=OuterRef("pk"))
_ENDPOINT_IS_ON = Exists(Endpoint.objects.filter(pk=OuterRef("endpoint"), enabled=True))
_ENDPOINT_EXCEPTIONS = SweepException.objects.open_by_record().filter(
    record_type=Endpoint._meta.label_lower, record_id=Cast(OuterRef("endpoint"), TextField())
)
_HAS_EXCEPTIONS = Exists(SweepException.objects.filter(cause=OuterRef("pk")))
_HAS_WEBHOOK = Exists(Webhook.objects.filter(event=OuterRef("pk")))
_HAS_ITEMS = Exists(BulkItem.objects.filter(action=OuterRef("pk")))

_prune = partial(prune, housekeeping)
MONTH, QUARTER = timedelta(days=30), timedelta(days=90)

_prune(
    "prune_runs",
    "Delete old runs. The brake needs the last week's runs.",
    Due(Run, at="started_at", after=MONTH),
)
_prune(
    "prune_attempts",
    "Delete old attempts, except each exception's latest.",
    Due(Attempt, at="at", after=MONTH, when={"A later attempt exists": Exists(_LATER_ATTEMPT)}),
)
_prune(
    "prune_exceptions",
    "Delete exceptions that closed long ago. Open ones are never pruned.",
    Due(SweepException, at="closed_at", after=QUARTER),
)
_prune(
    "prune_causes",
    "Delete causes whose exceptions are all gone.",
    Due(Cause, at="last_seen_at", after=QUARTER, when={"It has no exceptions": ~_HAS_EXCEPTIONS}),
)
_prune(
    "prune_webhooks",
    "Delete old webhooks, except those that are still to be sent, or that a person may yet send.",
    Due(
        Webhook,
        at="send_at",
        after=MONTH,
        when={
            "It is not still being tried": ~Q(_ENDPOINT_IS_ON, status="pending"),
            "It was delivered, or its endpoint has no exception": Q(status="delivered")
            | ~probed(_ENDPOINT_EXCEPTIONS),
        },
    ),
)
_prune(
    "prune_events",
    "Delete old events.",
    Due(Event, at="at", after=timedelta(days=400), when={"No webhook carries it": ~_HAS_WEBHOOK}),
)
_prune(
    "prune_invitations",
    "Delete invitations that expired unused.",
    Due(Invitation, at="expires_at", after=MONTH),
)
_prune(
    "prune_operations",
    "Delete calls to outside services that were settled long ago.",
    Due(Operation, at="finished_at", after=QUARTER),
)
_prune(
    "prune_requests",
    "Delete finished requests for a run or a retry.",
    Due(RunRequest, at="finished_at", after=MONTH),
)
_prune(
    "prune_bulk_items",
    "Delete the per-record results of old bulk actions.",
    Due(BulkItem, at="action__created_at", after=MONTH, when={"It is over": ~BulkItem.UNDER_WAY}),
)
_prune(
    "prune_bulk_actions",
    "Delete the bulk actions that have no results left.",
    Due(BulkAction, when={"It has no results": ~_HAS_ITEMS}),
)
_prune("prune_failed_tasks", "Delete the failures that django-q2 keeps forever.", OLD_TASKS)
