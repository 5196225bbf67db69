"""Raise one item for each cause that needs a person, and close it when the cause no longer does."""

from datetime import timedelta

from django.db.models import QuerySet

from attention import targets
from attention.actions import flapping, raising
from attention.facts import causes
from attention.models import Item, Kind
from sweeps import Context
from sweeps.toolkit.models import Cause, Severity

# An item is due this long after it is raised. By default it escalates after the same time again.
TIME_TO_ACT = {Severity.ERROR.value: timedelta(hours=1), Severity.WARNING.value: timedelta(hours=8)}


def raise_for(cause: Cause, context: Context) -> None:
    time_to_act = TIME_TO_ACT[cause.severity]
    kind, _ = Kind.objects.get_or_create(
        workspace=cause.workspace,
        name=causes.KIND_PREFIX + cause.severity,
        defaults={
            "severity": cause.severity,
            "escalate_after": time_to_act,
            "escalate_to": targets.ADMINS,
            "remind_before": time_to_act,  # So the first reminder is sent at once.
        },
    )
    waiting = causes.waiting_for_a_person(context.now).filter(cause=cause)
    first = waiting.with_recurrence().order_by("pk").first()
    evidence = raising.Evidence(
        key=causes.key_of(cause),
        kind=kind,
        title=cause.title,
        details=first.summary[:2000] if first else "",
        due_at=context.now + time_to_act,
    )
    # One record after another, each dealt with promptly, is not a flapping cause.
    raising.raise_item(evidence, context, may_flap=bool(first and vars(first)["recurs_from"]))


def close_cleared(cleared: QuerySet[Item], context: Context) -> None:
    resolution = "None of its exceptions is waiting for a person any more."
    flapping.clear(cleared, resolution, context)
