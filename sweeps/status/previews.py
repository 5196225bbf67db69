"""Preview what passes would process, now or later, in the workspaces that a person may see."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sweeps.db import scope
from sweeps.declare import values
from sweeps.declare.passes import Pass
from sweeps.engine import brake, selection
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import stranded_rows
from sweeps.tenancy.access import Access
from sweeps.text.errors import describe

SAMPLE = 5


@dataclass(frozen=True)
class PassPreview:
    pass_: Pass
    count: int = 0
    stakes: Counter[str] = field(default_factory=Counter)
    oldest: list[Any] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def preview_passes(
    passes: Iterable[Pass], access: Access, at: datetime, *, going_live: int | None = None
) -> list[PassPreview]:
    """Each pass sees the records as they are now, without the changes of earlier passes."""
    settings = CurrentSettings(at)
    observing = settings.observing - {going_live}
    previews = []
    for pass_ in passes:
        try:
            with scope.savepoint():
                previews.append(_preview(pass_, access, at, settings, observing))
        except Exception as error:  # noqa: BLE001  One broken rule must not hide the others.
            # The brake's count covers every workspace, so the error may quote anybody's record.
            why = f": {describe(error)}" if access.is_superuser else "."
            previews.append(PassPreview(pass_, caveats=[f"It could not be counted{why}"]))
    return previews


def _preview(
    pass_: Pass, access: Access, at: datetime, settings: CurrentSettings, observing: frozenset[int]
) -> PassPreview:
    context = settings.context(pass_, at)
    everywhere = selection.pending(pass_, context)
    due = access.visible(everywhere)
    to_count = due if context.settings.brake_floor is None else everywhere
    with scope.all_workspaces():  # The brake counts every workspace. Only counts are read here.
        counts = {pk: each.count for pk, each in selection.backlogs(pass_, to_count).items()}
    visible = {pk: count for pk, count in counts.items() if access.can_see(pk)}
    if not visible:
        return PassPreview(pass_)

    caveats = []
    if halt := settings.halt(pass_):
        caveats.append(f"The pass is {halt}, so these would wait.")
    if observed := sum(count for pk, count in visible.items() if pk in observing):
        caveats.append(f"Left alone in observing workspaces: {observed:,}.")
    live = {pk: count for pk, count in counts.items() if pk not in observing}
    with scope.all_workspaces():
        braking = brake.decide(pass_, context, live)
    if held := sum(count for pk, count in braking.held.items() if pk in visible):
        caveats.append(f"The brake would hold {held:,} for a person.")
    oldest = stranded_rows.oldest(pass_, context, due, SAMPLE)
    return PassPreview(pass_, sum(visible.values()), values.stakes(due), list(oldest), caveats)
