"""Bar charts as plain SVG. A bar's height also shows its state, so color is not the only signal."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django import template

from sweeps.models import PassResult, Run
from sweeps.status.brakes import Band
from sweeps.status.history import RUNS, Slot
from sweeps.templatetags.sweeps import exactly
from sweeps.text import money
from sweeps.text.wording import counted, duration

register = template.Library()

STEP, HEIGHT = 10, 100  # In viewBox units. CSS stretches the drawing to fit.

# The tone and height of the mark for one run of a pass.
_MARKS = {
    "failed outright": ("bad", 100),
    "left records": ("warn", 80),
    "did work": ("good", 58),
    "had nothing to do": ("quiet", 30),
    "ran": ("quiet", 30),
    "did not act": ("idle", 12),
    "is running": ("busy", 58),
}


@dataclass(frozen=True)
class Bar:
    title: str
    parts: Sequence[tuple[str, float]] = ()  # Each tone with its value, from the bottom up.
    is_gap: bool = False


@register.inclusion_tag("sweeps/charts/strip.html")
def strip(slots: list[Slot], pass_name: str, with_records: bool) -> dict[str, Any]:
    """A pass's latest runs as marks. One SVG path per tone, since a page has thousands of marks."""
    paths, seen = defaultdict(list), Counter[str]()
    width = max(len(slots), RUNS)
    for place, slot in enumerate(slots, width - len(slots)):
        if slot.gap:
            paths["gap"].append(f"M{place * STEP} {HEIGHT - 4}h{STEP}")
        elif state := _state(slot, pass_name, with_records):
            tone, height = _MARKS[state]
            paths[tone].append(f"M{place * STEP + STEP // 2} {HEIGHT}v-{height}")
            seen[state] += 1
    summary = [f"{count} {state}" for state, count in seen.items()]
    if gaps := {slot.at for slot in slots if slot.gap}:
        summary.append(counted(len(gaps), "gap"))
    return {
        "width": width * STEP,
        "paths": {tone: "".join(marks) for tone, marks in paths.items()},
        "label": f"Latest runs: {', '.join(summary) or 'none'}",
    }


@register.inclusion_tag("sweeps/charts/sparkline.html")
def sparkline(hourly: list[int]) -> dict[str, Any]:
    top = max(*hourly, 1)
    marks = (
        f"M{n * STEP + 5} {HEIGHT}v-{max(count * HEIGHT // top, 14)}"
        for n, count in enumerate(hourly)
        if count
    )
    return {
        "path": "".join(marks),
        "width": len(hourly) * STEP,
        "day": sum(hourly),
        "hour": hourly[-1],
    }


@register.inclusion_tag("sweeps/charts/bars.html")
def run_chart(slots: list[Slot], of: str) -> dict[str, Any]:
    bars = [_run_bar(slot, of) for slot in slots]
    top = max((sum(value for _, value in bar.parts) for bar in bars), default=0)
    ends = {"start": slots[0].at, "end": None if slots[-1].gap else slots[-1].at} if slots else {}
    is_short = len(bars) < RUNS  # The bars then do not reach the left edge.
    peak = duration(timedelta(seconds=top)) if of == "age" else f"{top:,.0f}"
    return _layout(bars, top, max(len(bars), RUNS)) | ends | {"peak": peak, "is_short": is_short}


@register.inclusion_tag("sweeps/charts/bars.html")
def spread_chart(bands: list[Band]) -> dict[str, Any]:
    bars = [
        Bar(f"{band.count:,} from {exactly(band.start)}", [("busy", band.count)]) for band in bands
    ]
    top = max(band.count for band in bands)
    ends = {"start": bands[0].start, "end": bands[-1].end}
    return _layout(bars, top, len(bars)) | ends | {"peak": f"{top:,}"}


@register.inclusion_tag("sweeps/charts/days.html")
def day_chart(days: list[tuple[date, list[tuple[str, str, int]]]], currency: str) -> dict[str, Any]:
    """A bar per day, of amounts that each have a name and a tone. A negative one has no height."""
    bars = []
    for day, parts in days:
        amounts = ", ".join(f"{name} {money.display(n, currency)}" for name, _, n in parts)
        bars.append(Bar(f"{day}: {amounts}", [(tone, max(n, 0)) for _, tone, n in parts]))
    top = max(sum(max(n, 0) for _, _, n in parts) for _, parts in days)
    ends = {"first": days[0][0], "last": days[-1][0], "legend": days[0][1]}
    return _layout(bars, top, len(bars)) | ends | {"peak": money.display(top, currency)}


def _state(slot: Slot, pass_name: str, with_records: bool) -> str:
    if (result := slot.results.get(pass_name)) is None:
        if slot.status in (Run.Status.INTERRUPTED, Run.Status.REFUSED):
            return "failed outright"
        return "is running" if slot.status == Run.Status.RUNNING else ""
    if result.pass_failed:
        return "failed outright"
    if result.status in (PassResult.Status.PAUSED, PassResult.Status.UNCONFIGURED):
        return "did not act"
    if not with_records:  # The results may be about workspaces that the reader cannot see.
        return "ran"
    if result.status == PassResult.Status.OBSERVING:
        return "did not act"
    if result.status != PassResult.Status.OK or result.behind:
        return "left records"
    return "did work" if result.done else "had nothing to do"


def _run_bar(slot: Slot, of: str) -> Bar:
    if slot.gap:
        return Bar(f"No run for {duration(slot.gap)}", is_gap=True)
    run = f"Run {slot.run_id}, {exactly(slot.at)}"
    if of == "age":
        age = slot.oldest_age
        return Bar(f"{run}: {duration(age)}", [("busy", age.total_seconds())])
    if of == "backlog":
        return Bar(f"{run}: {slot.total('due'):,} due", [("busy", slot.total("due"))])
    tones = {"done": "good", "waiting": "idle", "failed": "bad"}
    summary = ", ".join(f"{slot.total(name):,} {name}" for name in tones)
    return Bar(f"{run}: {summary}", [(tone, slot.total(name)) for name, tone in tones.items()])


def _layout(bars: list[Bar], top: float, width: int) -> dict[str, Any]:
    columns = []
    for place, bar in enumerate(bars, width - len(bars)):
        base, boxes = HEIGHT, []
        for tone, value in bar.parts:
            if value:
                # A minimum height keeps a tiny value visible.
                height = max(round(value / top * (HEIGHT - 6)), 2)
                boxes.append((tone, base := base - height, height))
        columns.append((place * STEP, bar, boxes))
    return {"columns": columns, "width": width * STEP}
