"""Private: how a pass whose records are copies of another system's keeps them up to date."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sweeps.declare.context import Context
from sweeps.declare.services import Service


class Change(NamedTuple):
    """One transaction in our own database."""

    workspace_id: int | None
    apply: Callable[[Context], object]
    is_progress: bool = False  # A later run can go on from here, so this one may stop.


@dataclass(frozen=True, eq=False)
class Refresh:
    """A step that runs once in a run, before the first pass that names it.

    `changes` only reads, and yields what to store. A dry run stores none of it.
    If `changes` raises, its passes do not run. `Unavailable` is an outage
    of `service`, in the sweep's workspace.
    """

    name: str
    changes: Callable[[Context], Iterator[Change]]
    service: Service | None = None
