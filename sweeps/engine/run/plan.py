"""What one run is to do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sweeps.declare.context import SYSTEM
from sweeps.declare.passes import Pass, Sweep
from sweeps.engine.job import Pick
from sweeps.engine.run.work import Work
from sweeps.models import Run, Workspace


@dataclass(frozen=True)
class Plan:
    """What to run. The defaults are a whole run within the sweep's limits and budget."""

    sweep: Sweep
    trigger: Run.Trigger = Run.Trigger.COMMAND
    actor: str = SYSTEM
    only_passes: Sequence[Pass] | None = None
    only_workspace: Workspace | None = None
    picks: Iterable[Pick] | None = None  # For one pass: these records, and no others.
    drain: bool = False  # No limits and no budget: every due record is tried once.
    at: datetime | None = None  # For tests: the time to act at, whatever the clocks say.
    stopping: Callable[[], bool] = lambda: False
    progress: Callable[[Work], None] = lambda work: None

    @property
    def passes(self) -> list[Pass]:
        chosen = self.only_passes
        return [pass_ for pass_ in self.sweep.passes if chosen is None or pass_ in chosen]

    @property
    def whole(self) -> bool:
        return self.passes == self.sweep.passes and not self.only_workspace and self.picks is None
