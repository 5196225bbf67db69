"""Run, pause and resume a sweep at a person's request."""

from datetime import datetime

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Sweep
from sweeps.journal import events
from sweeps.models import Run, Schedule
from sweeps.problems import Problem
from sweeps.scheduling import run_requests
from sweeps.scheduling.settings import CurrentSettings


def run_now(sweep: Sweep, workspace_id: int | None, context: Context) -> None:
    """Ask the runner for a run in one workspace, or in all if `workspace_id` is None."""
    if not CurrentSettings().enabled(sweep):
        raise Problem(f"{sweep.name} is paused. Resume it first.")
    with scope.within(workspace_id):
        run_requests.file(sweep, Run.Trigger.CONSOLE, context, workspace_id)


def pause(sweep: Sweep, until: datetime | None, context: Context) -> None:
    why = {"pause_reason": context.reason, "paused_by": context.actor, "paused_until": until}
    with scope.within(None):
        schedule, _ = Schedule.objects.select_for_update().get_or_create(sweep=sweep.name)
        if schedule.is_paused(context.now):
            who = schedule.paused_by or "Somebody"
            raise Problem(f"{who} has paused {sweep.name} already, and that pause stays as it is.")
        Schedule.objects.filter(pk=sweep.name).update(enabled=False, **why)
        events.record_one(schedule, "sweep.paused", context, until and {"until": until.isoformat()})


def resume(sweep: Sweep, context: Context, *, shown: str | None = None) -> None:
    """Refuse if `shown`, the `pause_digest` that the person saw, is no longer the current one."""
    with scope.within(None):
        this = Schedule.objects.filter(pk=sweep.name)
        if (schedule := this.filter(enabled=False).select_for_update().first()) is None:
            return
        if shown not in (None, schedule.pause_digest):
            raise Problem(f"{sweep.name} has been paused again since you opened this page.")
        this.update(**Schedule.RESUMED, restarted_at=context.now)
        events.record(this, "sweep.resumed", context)
        run_now(sweep, None, context)
