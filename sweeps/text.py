"""Wording that commands, pages and stored errors share."""

from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches

_secrets: set[str] = set()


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


def duration(length: timedelta) -> str:
    """Rounded down, in the largest unit that fits once exactly or twice: "90 minutes"."""
    seconds = round(abs(length).total_seconds())
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size or seconds == size:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def every(interval: timedelta) -> str:
    return f"every {duration(interval).removeprefix('1 ')}"


def conceal(*secrets: str) -> None:
    """Keep these out of whatever is stored or logged, should an error repeat one."""
    _secrets.update(filter(None, secrets))


def escaped(text: str) -> str:
    """Without what a database would refuse: a NUL, or half of a surrogate pair."""
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def storable(text: str, limit: int = 2000) -> str:
    """Text that either database accepts, so that reporting a failure cannot itself fail."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    text = escaped(text)
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-limit // 2 :]}"
