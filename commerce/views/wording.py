"""Sentences that support staff can read to a customer: no pass names, and local times."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sweeps.toolkit.models import Workspace
from sweeps.toolkit.pages import Console, ObstacleKind, Outlook, Reading, State
from sweeps.toolkit.text import relative

# The first reason that applies is shown. A postponed record has no reason, only a later time.
_REASONS: dict[ObstacleKind, str] = {
    "needs_person": "our staff have to look at it first",
    "paused": "automatic processing is paused",
    "outage": "a service that we rely on is down. We keep trying",
}
_STOPPED = "automatic processing has stopped"


class Standing(NamedTuple):
    now: str  # The record's current state.
    then: str = ""  # What a person, a bank or a supplier has to do next.


class Step(NamedTuple):
    words: str
    for_staff: str = ""  # What blocks the step, in the console's own terms.


@dataclass(frozen=True)
class Wording:
    now: datetime
    zone: ZoneInfo
    stopped: dict[str, str]  # By sweep, why it is not running.

    @classmethod
    def of(cls, console: Console, workspace: Workspace) -> "Wording":
        stopped = {}
        for health in console.health:
            if not health.is_served:
                stopped[health.sweep.name] = "no runner is up"
            elif health.state == State.LATE:
                stopped[health.sweep.name] = "its sweep is late"
        return cls(console.now, workspace.zone, stopped)

    def time(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        return f"{local:%b} {local.day}, {local:%Y at %H:%M %Z} ({relative(moment, self.now)})"

    def on(self, moment: datetime) -> str:
        return f"on {self.time(moment)}"

    def step(self, outlook: Outlook, action: str, condition: str = "") -> Step:
        """Says "We will <action> <when><condition>", or if blocked, "We are due to ..., but"."""
        reading = outlook.reading
        at = outlook.next_try_at or reading.due_at or self.now
        is_ahead = at > self.now
        reasons, details = self.obstacles(reading)
        if reasons:
            when = self.on(at) if is_ahead else "now"
            words = f"We are due to {action} {when}{condition}, but {reasons[0]}."
        else:
            words = f"We will {action} {self.on(at) if is_ahead else 'in a moment'}{condition}."
        return Step(words, details)

    def obstacles(self, reading: Reading) -> tuple[list[str], str]:
        """The customer's reasons for a delay with no known end, and every obstacle for staff."""
        kinds = {each.kind for each in reading.obstacles if each.is_open_ended}
        reasons = [words for kind, words in _REASONS.items() if kind in kinds]
        details = [each.words for each in reading.obstacles]
        if why := self.stopped.get(reading.pass_.sweep.name):
            reasons, details = [*reasons, _STOPPED], [*details, why]
        return reasons, ", and ".join(details)
