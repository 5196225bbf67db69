"""Phrases that commands, pages and stored errors share: counts, lists and periods."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` does not exist, and offer the nearest one that does."""
    names = sorted(known)
    start = f"Unknown {what} {name[:80]!r}."
    spellings = {each.lower(): each for each in names}
    if nearest := get_close_matches(name[:200].lower(), spellings, n=1):
        return f"{start} Did you mean {spellings[nearest[0]]!r}?"
    if not names:
        return f"{start} There are none yet."
    return f"{start} Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else '.'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few(names: Sequence[str]) -> str:
    """The first ten, and how many more there are."""
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def duration(length: timedelta) -> str:
    """Rounded down, in the largest unit that fits exactly once or at least twice: "90 minutes"."""
    seconds = round(abs(length).total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size or seconds == size:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def relative(moment: datetime, now: datetime) -> str:
    """Such as "in 90 minutes" or "2 days ago"."""
    age = now - moment
    if abs(age) < timedelta(seconds=2):
        return "just now"
    # Add a minute, so that a time set four hours ahead just now does not read "in 3 hours".
    ahead = -age + timedelta(minutes=1) if age < -timedelta(hours=2) else age
    return f"{duration(age)} ago" if age > timedelta(0) else f"in {duration(ahead)}"


def every(interval: timedelta) -> str:
    return f"every {duration(interval).removeprefix('1 ')}"
