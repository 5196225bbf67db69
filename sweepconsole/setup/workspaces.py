"""Create a workspace, see what going live would do, and do it."""

from dataclasses import dataclass
from datetime import datetime

from sweeps import Context, events, exceptions
from sweeps.controls import Controls
from sweeps.declarations import Pass, all_passes
from sweeps.engine import selection
from sweeps.models import Workspace
from sweeps.models.owned import save_new
from sweeps.sql import locked
from sweeps.tenancy import scope

SAMPLE = 5


@dataclass(frozen=True)
class Prospect:
    """What one pass would take in its next run."""

    pass_: Pass
    count: int = 0
    oldest: tuple[str, ...] = ()
    caveat: str = ""


def create(workspace: Workspace, context: Context) -> None:
    with scope.within(None):
        save_new(workspace, workspace.slug)
        with scope.within(workspace.pk):
            facts = {name: getattr(workspace, name) for name in ("name", "time_zone", "observing")}
            events.record_one(workspace, "workspace.created", context, facts)


def change(workspace: Workspace, context: Context, **values: object) -> None:
    with scope.within(workspace.pk):
        this = locked(Workspace.objects.filter(pk=workspace.pk))
        before = this.values(*values).get()
        if changes := {
            name: [before[name], new] for name, new in values.items() if new != before[name]
        }:
            this.update(**values)
            events.record(this, "workspace.changed", context, changes)


def prospects(workspace: Workspace, now: datetime) -> list[Prospect]:
    controls = Controls()
    looked = (_look(pass_, workspace, controls, now) for pass_ in all_passes())
    return [each for each in looked if each.count or each.caveat]


def _look(pass_: Pass, workspace: Workspace, controls: Controls, now: datetime) -> Prospect:
    context, type_ = controls.context(pass_, now), pass_.record_type
    try:
        with scope.savepoint():
            due = type_.within(selection.pending(pass_, context), workspace.pk)
            if not (count := due.count()):
                return Prospect(pass_)
            oldest = tuple(
                selection.oldest_first(pass_, due).values_list(type_.ref_sql, flat=True)[:SAMPLE]
            )
    except Exception as error:  # noqa: BLE001  One broken rule must not hide the others.
        return Prospect(pass_, caveat=f"It could not be counted: {exceptions.describe(error)}")
    caveat, floor = "", context.settings.brake_floor
    if halt := controls.halt(pass_):
        caveat = f"The pass is {halt}, so these would wait."
    elif floor is not None and count > floor:
        caveat = f"That is over {floor:,}, so the brake may hold them for a person."
    return Prospect(pass_, count, oldest, caveat)
