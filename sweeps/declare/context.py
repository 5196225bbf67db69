"""What a rule or an action is given: the time, the actor, the run and the pass's settings."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweeps.models import Connection, Run, SweepException

SYSTEM = "system"


@dataclass(frozen=True)
class Settings:
    """A pass's settings: its defaults in code, with the overrides from Django admin applied."""

    limit: int | None = None
    limit_per_workspace: int | None = None
    attempts: int = 5
    concurrency: int = 1
    rate: int | None = None  # Calls per second.
    brake_floor: int | None = None
    after: timedelta | None = None  # Replaces the rule's own grace period.
    stranded_after: timedelta | None = None
    waiting_limit: timedelta = timedelta(days=1)


@dataclass
class Allowance:
    """A workspace's limit in one run. A `metered` pass counts what it creates against it."""

    limit: int | None = None
    used: int = 0
    ran_out: bool = False

    def take(self, count: int) -> bool:
        """Use `count` of the limit, or return False. Records left due wait for the next run.

        A run's first request is granted whatever its size, or a large record would never be done.
        """
        if self.limit is not None and self.used and self.used + count > self.limit:
            self.used, self.ran_out = max(self.used, self.limit), True
        if not self.ran_out:
            self.used += count
        return not self.ran_out


@dataclass(frozen=True)
class Context:
    """An entry point reads the clock once to make a context. All code below it uses `now`."""

    now: datetime
    actor: str = SYSTEM
    run: "Run | None" = None
    settings: Settings = Settings()
    reason: str = ""  # The reason that a person gave. It is stored on every event.
    retrying: "SweepException | None" = None  # Set while a person's Retry runs an action.
    in_bulk: bool = False  # Set while a bulk action works on one of its items.
    connection: "Connection | None" = None  # The one that a remote pass calls, if not the default.
    allowance: Allowance = field(default_factory=Allowance)
    # The kinds of event written so far, which tell the engine whether a pass audited its own work.
    events: list[str] = field(default_factory=list, init=False, repr=False, compare=False)
