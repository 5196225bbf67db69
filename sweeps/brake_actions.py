"""What a person can do about the records that a brake holds."""

from typing import Any

from django.db.models import QuerySet

from sweeps import actions, events, exceptions, run_requests
from sweeps.context import Context
from sweeps.controls import Controls
from sweeps.declarations import find_pass
from sweeps.engine import brake, selection
from sweeps.models import Cause, Release, Run, SweepException
from sweeps.problems import Problem
from sweeps.sql import insert_from


def held_by(exception: SweepException, context: Context) -> QuerySet[Any] | None:
    """What a brake's exception holds, oldest first; None for any other exception."""
    pass_ = find_pass(exception.pass_name)
    if pass_ is None or exception.kind != SweepException.BRAKE_HELD:
        return None
    held = brake.unreleased(pass_, Controls().context(pass_, context.now))
    return selection.oldest_first(pass_, pass_.record_type.within(held, exception.workspace_id))


def release(exception: SweepException, count: int, context: Context) -> None:
    """Let exactly the `count` oldest held records through. Whatever falls due later is not."""
    with actions.holding(exception) as this:
        pass_, held = find_pass(exception.pass_name), held_by(exception, context)
        if pass_ is None or held is None:
            raise Problem("No brake holds anything here.")
        if count > (total := held.count()):
            raise Problem(f"The brake holds only {total:,}. Check them again, then release those.")
        insert_from(
            Release,
            pass_.due.model._default_manager.filter(pk__in=held.values("pk")[:count]),
            workspace=exception.workspace_id,
            pass_name=pass_.full_name,
            record_id=pass_.record_type.key_sql,
        )
        events.record_one(exception, "brake.released", context, {"count": count, "of": total})
        released = exception.payload.get("released", 0) + count
        this.update(payload=exception.payload | {"released": released})
        if count == total:
            exceptions.close(this, context.reason, context)
        run_requests.file(pass_.sweep, Run.Trigger.CONSOLE, context, exception.workspace_id)


def keep_stopped(exception: SweepException, context: Context) -> None:
    """It changes nothing at the brake. It says who has looked, and what they found."""
    with actions.holding(exception) as this:
        if exception.kind != SweepException.BRAKE_HELD:
            raise Problem("No brake holds anything here.")
        this.update(owner=context.actor)
        actions.add_note(exception, context)
        actions.acknowledge(Cause.objects.filter(pk=exception.cause_id), context)
