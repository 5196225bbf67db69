"""A sweep's latest whole runs as a row of slots for charts. A missed run leaves an empty slot."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sweeps.declare.passes import Sweep
from sweeps.models import PassResult, Run
from sweeps.status.health import LEEWAY
from sweeps.text.wording import duration

RUNS = 60
WIDEST_GAP = 8  # In slots, so that a week of downtime does not push every run out of sight.
_COLUMNS = ("run_id", "pass_name", "status", "pass_failed", "behind", "oldest_due_at")


@dataclass
class Slot:
    at: datetime
    run_id: int | None = None
    status: str = ""
    gap: timedelta | None = None  # For an empty slot, the length of the whole gap.
    results: dict[str, Any] = field(default_factory=dict)  # By pass.

    def total(self, name: str) -> int:
        return sum(getattr(result, name) for result in self.results.values())

    @property
    def untried(self) -> int:
        behind = (each for each in self.results.values() if each.behind)
        return sum(r.due - r.done - r.skipped - r.waiting - r.failed for r in behind)

    @property
    def oldest_age(self) -> timedelta:
        times = (each.oldest_due_at for each in self.results.values() if each.oldest_due_at)
        return max(self.at - min(times, default=self.at), timedelta(0))


def slots(sweep: Sweep, interval: timedelta, now: datetime) -> list[Slot]:
    whole = Run.objects.filter(sweep=sweep.name, whole=True).order_by("-id")
    runs = list(whole.values_list("started_at", "pk", "status")[:RUNS])
    results: dict[int, dict[str, Any]] = defaultdict(dict)
    stored = PassResult.objects.filter(run__in=[pk for _, pk, _ in runs])
    for result in stored.values_list(*_COLUMNS, *PassResult.COUNTS, named=True):
        results[result.run_id][result.pass_name] = result

    found: list[Slot] = []
    for at, pk, status in reversed(runs):
        found += [*_gap(found, at, interval), Slot(at, pk, status, results=results[pk])]
    return found + _gap(found, now, interval)


def time_to_drain(history: list[Slot], interval: timedelta) -> str:
    """A sentence that estimates when the backlog will clear, from its net change in recent runs."""
    runs = [slot for slot in history if slot.results]
    if not runs or not (left := runs[-1].untried):
        return ""
    backlog = f"The last run left {left:,} untried."
    if history[-1].gap:
        return f"{backlog} Nothing is draining them."
    first = last = runs[-1]
    for slot in reversed(runs[-6:-1]):
        if not slot.untried:
            break
        first = slot
    if first is last:
        cleared, took = last.total("done"), interval
    else:
        cleared, took = first.untried - left, last.at - first.at
    if cleared <= 0:
        return f"{backlog} The backlog is not shrinking."
    seconds = min(took.total_seconds() * left / cleared, timedelta(days=3650).total_seconds())
    return f"{backlog} At this rate it drains in about {duration(timedelta(seconds=seconds))}."


def _gap(before: list[Slot], until: datetime, interval: timedelta) -> list[Slot]:
    if not before or (length := until - before[-1].at) <= interval * 1.5 + LEEWAY:
        return []
    missed = min(max(round(length / interval) - 1, 1), WIDEST_GAP)
    return [Slot(before[-1].at, gap=length) for _ in range(missed)]
