"""A generation has exactly one outcome, and its events never hold its text."""

import re
from datetime import datetime
from itertools import count

from django.db.models import Exists, OuterRef, Q, QuerySet

from queries.models import Generation, GenerationStatus
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem, Taken
from sweeps.toolkit.models import NAME_LENGTH, Workspace

DELETED = "generation.deleted"

_REPEAT = Generation.objects.filter(workspace=OuterRef("workspace"), repeats=OuterRef("ref"))
REPEATABLE = Q(~Exists(_REPEAT.exclude(repeats="")), status=Generation.Status.FAILED)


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
    """Its event tells the worker. Starting the same one twice is harmless."""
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
    this: QuerySet[Generation], status: GenerationStatus, outcome: str, context: Context
) -> None:
    """Store the worker's answer. If another outcome came first, that stands, and it is told so."""
    if status == Generation.Status.WORKING:
        raise Problem("A generation is settled as succeeded or failed.")
    this = locked(this)
    working = this.filter(status=Generation.Status.WORKING)
    if working.update(status=status, outcome=outcome, finished_at=context.now):
        events.record(this, f"generation.{status}", context)
    elif (found := this.first()) is None:
        raise Problem("The generation does not exist, or was deleted after its retention.")
    elif found.abandoned:
        raise Abandoned(
            f"Generation {found.ref!r} was failed as abandoned before this answer came."
        )
    elif (found.status, found.outcome) != (status, outcome):
        raise Problem(f"Generation {found.ref!r} has already {found.status}, and that stands.")


def abandon_generations(generations: QuerySet[Generation], context: Context) -> None:
    generations = locked(generations, status=Generation.Status.WORKING)
    generations.update(status=Generation.Status.FAILED, abandoned=True, finished_at=context.now)
    events.record(generations.order_by("created_at", "pk"), "generation.abandoned", context)


def request_again(generations: QuerySet[Generation], context: Context) -> str:
    """Starts a new generation with the same request, and an event that tells the worker."""
    started = [
        start_generation(
            failed.workspace, _next_ref(failed), failed.request, context, repeats=failed.ref
        )
        for failed in locked(generations).filter(REPEATABLE)
    ]
    if not started:
        raise Problem("Only a failed generation can be requested again, and only once.")
    return f"Requested again, as {', '.join(map(str, started))}."


def delete_generations(generations: QuerySet[Generation], context: Context) -> None:
    events.record(generations.order_by("created_at", "pk"), DELETED, context)
    generations.delete()


def _next_ref(failed: Generation) -> str:
    """After `q1` comes `q1~2`, and after that `q1~3`."""
    numbered = re.fullmatch(r"(.*)~([0-9]{1,6})", failed.ref, re.DOTALL)
    stem, last = (numbered[1], int(numbered[2])) if numbered else (failed.ref, 1)
    refs = (f"{stem[: NAME_LENGTH - 8]}~{number}" for number in count(last + 1))
    theirs = Generation.objects.filter(workspace=failed.workspace_id)
    return next(ref for ref in refs if not theirs.filter(ref=ref).exists())
