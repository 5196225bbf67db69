"""Ask for a run. Requests wait in our own table, so no queue or restart can lose one."""

from django.db import transaction

from sweeps.db import scope
from sweeps.db.sql import Statement, any_row, compiled
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, Sweep
from sweeps.models import Run, RunRequest, SweepException
from sweeps.scheduling.settings import CurrentSettings


def file(
    sweep: Sweep,
    trigger: Run.Trigger,
    context: Context,
    workspace_id: int | None = None,
    exception: SweepException | None = None,
    pass_name: str = "",
) -> bool:
    """Store a request. False if an equal one is waiting, or for a retry, is waiting or running."""
    same = RunRequest.objects.filter(
        RunRequest.BLOCKS_DUPLICATES, workspace=workspace_id, pass_name=pass_name
    )
    asked = {"trigger": trigger, "actor": context.actor, "requested_at": context.now}
    _, created = same.get_or_create(
        sweep=sweep.name,
        exception=exception,
        defaults={"workspace_id": workspace_id, "pass_name": pass_name, **asked},
    )
    return created


def file_on_commit(pass_: Pass, context: Context) -> None:
    """Request a run of the pass after the commit. If that fails, the schedule still runs it."""
    name = pass_.full_name

    def ask() -> None:
        with scope.within_background(None):
            if not _is_requested(sweep=pass_.sweep.name, pass_name=name):
                file(pass_.sweep, Run.Trigger.CHANGE, Context(context.now), pass_name=name)

    if not CurrentSettings().halt(pass_):
        transaction.on_commit(ask, robust=True)


@compiled
def _is_requested(*, sweep: str, pass_name: str) -> Statement[bool]:
    """Under load a request is nearly always waiting, and this finds it sooner than `file` does."""
    waiting = RunRequest.objects.filter(RunRequest.BLOCKS_DUPLICATES, sweep=sweep)
    return any_row(waiting.filter(pass_name=pass_name, workspace=None, exception=None))
