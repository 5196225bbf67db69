"""Warn when a sweep runs too seldom for the deadlines that its passes enforce."""

from datetime import datetime, timedelta

from sweeps.declare.passes import Pass, Sweep
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.wording import duration, every, few


def interval_warning(sweep: Sweep, now: datetime) -> str:
    """Warn only above the default interval, which the sweep's author chose for its deadlines."""
    is_slowed = CurrentSettings().interval(sweep) > sweep.every
    return grace_warning(sweep, sweep.passes, now) if is_slowed else ""


def grace_warning(sweep: Sweep, passes: list[Pass], now: datetime) -> str:
    """Names the passes whose grace period is shorter than the sweep's interval."""
    settings = CurrentSettings()
    interval = settings.interval(sweep)
    graces = {
        each.name: each.due.grace(settings.context(each, now)) for each in passes if each.due.at
    }
    late = [_describe(name, grace) for name, grace in graces.items() if grace < interval]
    if not late:
        return ""
    return (
        f"{sweep.name} runs {every(interval)}, which is longer than deadlines that it enforces. "
        f"These passes can act up to {duration(interval)} late: {few(late)}."
    )


def _describe(name: str, grace: timedelta) -> str:
    words = name.replace("_", " ")
    return f"{words} (due after {duration(grace)})" if grace else words
