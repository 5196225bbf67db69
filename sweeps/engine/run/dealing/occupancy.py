"""Within a workspace, a run's passes still act one after another.

A pass that waits for slow calls lets the others go on, but only in the other workspaces. It keeps
its own until it has no record under way there. If others wait for it, it starts no more records
there once it has had its share of the time.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sweeps.engine.job import Job

WAITS_FOR_SECONDS = 1  # A pass that has not asked again within this time no longer waits.


class _Occupant(NamedTuple):
    job: Job
    since: float
    is_busy: Callable[[], bool]


@dataclass
class Occupancy:
    occupants: dict[int | None, _Occupant] = field(default_factory=dict)
    # For each workspace, when each waiting pass last asked for it.
    waiting: dict[int | None, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))

    def enter(self, job: Job, workspace_id: int | None, is_busy: Callable[[], bool]) -> bool:
        """Whether the pass may start records in the workspace now."""
        now, occupant = time.monotonic(), self.occupants.get(workspace_id)
        waiting = self.waiting[workspace_id]
        if occupant and occupant.job is job:
            others = sum(now - at < WAITS_FOR_SECONDS for at in waiting.values())
            return not others or (now - occupant.since) * others < job.seconds_left()
        if occupant and occupant.is_busy():
            waiting[job.pass_.full_name] = now
            return False
        waiting.pop(job.pass_.full_name, None)
        self.occupants[workspace_id] = _Occupant(job, now, is_busy)
        return True
