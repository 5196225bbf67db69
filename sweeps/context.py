"""What a rule or an action may know about the circumstances it runs in."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweeps.models import Run, SweepException

SYSTEM = "system"


@dataclass(frozen=True)
class Tuning:
    """A pass's figures: its defaults in code, with the overrides from Django admin applied."""

    limit: int | None = None
    limit_per_workspace: int | None = None
    attempts: int = 5
    brake_floor: int | None = None
    after: timedelta | None = None  # Replaces the rule's own grace period.
    stranded_after: timedelta | None = None
    waiting_limit: timedelta = timedelta(days=1)


@dataclass(frozen=True)
class Context:
    """Entry points read the clock and make one of these; everything below reads `now`."""

    now: datetime
    actor: str = SYSTEM
    run: "Run | None" = None
    settings: Tuning = Tuning()
    reason: str = ""  # A person's own words, kept on every event.
    retrying: "SweepException | None" = None  # Set while a person's Retry runs an action.
    # The kinds written so far, which tells the engine whether a pass audited its own work.
    events: list[str] = field(default_factory=list, init=False, repr=False, compare=False)
