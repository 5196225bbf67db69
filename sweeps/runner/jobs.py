"""Long work that is no sweep, such as importing a file.

Each job has a worker and a lock of its own, so it runs once at a time and keeps no sweep waiting
for a worker. A job whose process died is started again for as long as it `has_work`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sweeps.db import retries
from sweeps.models import RunLock

TIMEOUT_SECONDS = 3600  # Ends a hang, for which the job's other work would wait.


@dataclass(frozen=True)
class Job:
    name: str
    has_work: Callable[[], bool]  # Asked every second, across all workspaces.
    work: str  # The dotted path of a function, which is given `is_stopping`. Imported when needed.

    @property
    def lock(self) -> str:
        return f"job:{self.name}"


registered: dict[str, Job] = {}


def add(job: Job) -> None:
    registered[job.name] = job


def waiting() -> list[str]:
    return [
        job.name
        for job in registered.values()
        if retries.read_all_workspaces(job.has_work) and not RunLock.objects.is_held(job.lock)
    ]
