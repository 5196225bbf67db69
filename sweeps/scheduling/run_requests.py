"""Ask for a run. Requests wait in our own table, so no queue or restart can lose one."""

from django.db import transaction

from sweeps.db import scope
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
    """Ask for a run. False if the same one is waiting already, or for a retry, is running."""
    same = RunRequest.objects.filter(
        RunRequest.COVERS_A_REPEAT, workspace=workspace_id, pass_name=pass_name
    )
    asked = {"trigger": trigger, "actor": context.actor, "requested_at": context.now}
    _, created = same.get_or_create(
        sweep=sweep.name,
        exception=exception,
        defaults={"workspace_id": workspace_id, "pass_name": pass_name, **asked},
    )
    return created


def file_on_commit(pass_: Pass, context: Context) -> None:
    """Only haste is lost if this request is, since the schedule still finds whatever is due."""

    def ask() -> None:
        with scope.briefly(None):
            file(pass_.sweep, Run.Trigger.CHANGE, Context(context.now), pass_name=pass_.full_name)

    if not CurrentSettings().halt(pass_):
        transaction.on_commit(ask, robust=True)
