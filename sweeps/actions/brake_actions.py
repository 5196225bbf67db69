"""Release the records that a brake holds, or record a decision to keep the pass stopped."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Max, QuerySet

from sweeps.actions import exception_actions, record_actions
from sweeps.db.sql import insert_from
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, find_pass
from sweeps.engine import brake, selection
from sweeps.journal import events, exceptions
from sweeps.models import Cause, Release, Run, SweepException
from sweeps.problems import Problem
from sweeps.scheduling import run_requests
from sweeps.scheduling.settings import CurrentSettings

KEPT, RELEASED = "brake.kept", "brake.released"


@dataclass(frozen=True)
class FrozenSet:
    """The records that a brake held at one moment, and still holds. The set never grows."""

    pass_: Pass
    through: int  # The highest `Held` id in the set. Pass it again to get the same set.
    records: QuerySet[Any]  # Oldest first.
    later: QuerySet[Any]  # Held records that fell due after the set was frozen.


def freeze(exception: SweepException, context: Context, through: int | None = None) -> FrozenSet:
    """The set that `through` identifies, or by default the records that the latest run held."""
    pass_ = find_pass(exception.pass_name)
    if pass_ is None or exception.kind != SweepException.BRAKE_HELD or not exception.is_open:
        raise Problem("No brake holds anything here.")
    listed = brake.listed(pass_, exception.workspace_id)
    through = through or listed.aggregate(last=Max("pk", default=0))["last"]
    held = brake.unreleased(pass_, CurrentSettings().context(pass_, context.now))
    held = selection.oldest_first(pass_, pass_.record_type.within(held, exception.workspace_id))
    in_set = selection.has(pass_, listed.filter(pk__lte=through))
    return FrozenSet(pass_, through, held.filter(in_set), held.filter(~in_set))


def release(
    exception: SweepException,
    count: int,
    context: Context,
    *,
    through: int | None = None,
    is_all: bool = False,
    seen: int | None = None,
) -> int:
    """Release the oldest `count` records of a frozen set, and return how many were released.

    Releasing the whole set ends the hold, so the brake judges later records on their own count.
    `seen` is the count of `exception_actions.decisions` that the person's page showed.
    """
    with exception_actions.locking(exception) as this:
        record_actions.require_live(exception.workspace_id)
        exception_actions.require_no_new_decision(exception, seen)
        held = freeze(exception, context, through)
        pass_, total = held.pass_, held.records.count()
        if is_all and total > count:
            raise Problem(f"The brake now holds {total:,} of these records. Review them again.")
        if count > total and not is_all:
            raise Problem(f"The brake holds only {total:,}. Review them, then release those.")
        count = insert_from(
            Release,
            pass_.due.model._default_manager.filter(pk__in=held.records.values("pk")[:count]),
            workspace=exception.workspace_id,
            pass_name=pass_.full_name,
            record_id=pass_.record_type.key_sql,
        )
        events.record_one(exception, RELEASED, context, {"count": count, "of": total})
        released = exception.payload.get("released", 0) + count
        this.update(payload=exception.payload | {"released": released, "held": total - count})
        if count == total:
            brake.listed(pass_, exception.workspace_id).delete()
            exceptions.close(this, context.reason, context)
        run_requests.file(pass_.sweep, Run.Trigger.CONSOLE, context, exception.workspace_id)
    return count


def keep_stopped(exception: SweepException, context: Context) -> None:
    """Record who looked at the brake and what they found. The brake itself is unchanged."""
    with exception_actions.locking(exception):
        if exception.kind != SweepException.BRAKE_HELD:
            raise Problem("No brake holds anything here.")
        events.record_one(exception, KEPT, context)
        exception_actions.acknowledge(Cause.objects.filter(pk=exception.cause_id), context)
