"""Wording that commands, pages and stored errors share, and the means to keep text as text."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from difflib import get_close_matches

from sweeps.secrets import concealed

# What drives a terminal, ends a line other than as \n does, or reorders the text after it.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` does not exist, and offer the nearest one that does."""
    names = sorted(known)
    problem = f"Unknown {what} {name[:80]!r}."
    spellings = {each.lower(): each for each in names}
    if nearest := get_close_matches(name[:200].lower(), spellings, n=1):
        return f"{problem} Did you mean {spellings[nearest[0]]!r}?"
    if not names:
        return f"{problem} There are none yet."
    return f"{problem} Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else '.'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def few(names: Sequence[str]) -> str:
    """The first ten, and how many more there are."""
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def duration(length: timedelta) -> str:
    """Rounded down, in the largest unit that fits once exactly or twice: "90 minutes"."""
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
    # So that four hours from a moment ago is not yet "in 3 hours".
    ahead = -age + timedelta(minutes=1) if age < -timedelta(hours=2) else age
    return f"{duration(age)} ago" if age > timedelta(0) else f"in {duration(ahead)}"


def every(interval: timedelta) -> str:
    return f"every {duration(interval).removeprefix('1 ')}"


def escaped(text: str) -> str:
    """Without what a database would refuse: a NUL, or half of a surrogate pair."""
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """With each control character but the tab and the line break spelled out, such as `\\x1b`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], escaped(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def storable(text: str, limit: int = 2000) -> str:
    """Text that is safe to show and that either database accepts, so a report cannot fail."""
    text = visible(concealed(text))
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-limit // 2 :]}"
