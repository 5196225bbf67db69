"""Every change to a generation. Each action writes its event in the caller's transaction.

A generation gets exactly one outcome: when the worker and the sweep race, the first one wins.
Events never contain the request or the outcome, which are confidential.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import count

from django.db.models import Exists, OuterRef, Q, QuerySet

from queries.models import Generation, GenerationStatus
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.errors import Problem, Taken
from sweeps.toolkit.models import NAME_LENGTH, Workspace

DELETED = "generation.deleted"

_REPEATS = Generation.objects.filter(workspace=OuterRef("workspace"), repeats=OuterRef("ref"))
REPEATABLE = Q(~Exists(_REPEATS.exclude(repeats="")), status=Generation.Status.FAILED)


class Abandoned(Problem):
    code = "generation_abandoned"


def start_generation(
    workspace: Workspace,
    ref: str,
    request: str,
    context: Context,
    *,
    repeats: str = "",
    at: datetime | None = None,
) -> Generation:
    """Create a generation, whose event notifies the worker. An identical call changes nothing."""
    generation, created = Generation.objects.get_or_create(
        workspace=workspace,
        ref=ref,
        defaults={
            "request": request,
            "repeats": repeats,
            "created_at": min(at or context.now, context.now),
        },
    )
    if created:
        payload = {"repeats": repeats} if repeats else {}
        events.record_one(generation, "generation.requested", context, payload)
    elif generation.request != request:
        raise Taken(f"Generation {ref!r} exists, with another request. Use a new ref.")
    return generation


def settle_generation(
    queryset: QuerySet[Generation], status: GenerationStatus, outcome: str, context: Context
) -> None:
    """Store the worker's outcome, or raise `Problem` if a different outcome was stored first."""
    if status == Generation.Status.WORKING:
        raise Problem("A generation is settled as succeeded or failed.")
    queryset = locked(queryset)
    working = queryset.filter(status=Generation.Status.WORKING)
    if working.update(status=status, outcome=outcome, finished_at=context.now):
        events.record(queryset, f"generation.{status}", context)
    elif (stored := queryset.first()) is None:
        raise Problem("The generation does not exist, or was deleted after its retention period.")
    elif stored.abandoned:
        raise Abandoned(f"Generation {stored.ref!r} was abandoned before this answer came.")
    elif (stored.status, stored.outcome) != (status, outcome):
        raise Problem(f"Generation {stored.ref!r} has already {stored.status}, which is final.")


def abandon_generations(generations: QuerySet[Generation], context: Context) -> None:
    """Fail the generations that are still working. A later answer raises `Abandoned`."""
    generations = locked(generations, status=Generation.Status.WORKING)
    generations.update(status=Generation.Status.FAILED, abandoned=True, finished_at=context.now)
    events.record(generations.order_by("created_at", "pk"), "generation.abandoned", context)


def request_again(generations: QuerySet[Generation], context: Context) -> str:
    """Starts a new generation with the same request, and notifies the worker."""
    started = [
        start_generation(
            failed.workspace, _next_ref(failed), failed.request, context, repeats=failed.ref
        )
        for failed in locked(generations).filter(REPEATABLE)
    ]
    if not started:
        raise Problem("Only a failed generation can be requested again, and only once.")
    return f"Requested again, as {', '.join(map(str, started))}."


def import_generations(generations: Iterable[Generation], context: Context) -> None:
    """Save generations in whatever status they have. The worker is not notified."""
    pks = [generation.pk for generation in Generation.objects.bulk_create(generations)]
    imported = Generation.objects.filter(among("pk", pks))
    events.record(imported.order_by("pk"), "generation.imported", context)


def delete_generations(generations: QuerySet[Generation], context: Context) -> None:
    events.record(generations.order_by("created_at", "pk"), DELETED, context)
    generations.delete()


def _next_ref(failed: Generation) -> str:
    """The next unused ref: `q1` is retried as `q1~2`, and `q1~2` as `q1~3`."""
    numbered = re.fullmatch(r"(.*)~([0-9]{1,6})", failed.ref, re.DOTALL)
    stem, last = (numbered[1], int(numbered[2])) if numbered else (failed.ref, 1)
    refs = (f"{stem[: NAME_LENGTH - 8]}~{number}" for number in count(last + 1))
    existing = Generation.objects.filter(workspace=failed.workspace_id)
    return next(ref for ref in refs if not existing.filter(ref=ref).exists())
