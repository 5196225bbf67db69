"""Parse a date in any common format, or report that it is ambiguous.

Date libraries fill in or swap parts until they have a date. This reads only what is written.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, time

DAY_FIRST = "day-first"
ORDERS = (DAY_FIRST, "month-first")

_MONTHS = "january february march april may june july august september october november december"
_GAP = r"(?: ?[./,-] ?| )"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DATES = (
    rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?){_GAP}{_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<one>\d\d?)(?P<gap>{_GAP})(?P<other>\d\d?){_GAP}{_YEAR}",
    rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?)(?=[:.]| ?[ap])"
    r"(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: \(.*\))?)?)?"
)
_FORMS = [re.compile(_WEEKDAY + each + _TIME, re.ASCII) for each in _DATES]

Parts = dict[str, str]


def readings(text: str) -> dict[str, str]:
    """The text's ISO form under each order in which it is valid. No time is added to a date."""
    parts, found = _parts(text), {}
    for order in ORDERS if parts else ():
        with suppress(ValueError):
            found[order] = _date(parts, order).isoformat() + _time(parts)
    return found


def read(text: str, orders: Collection[str], *, explicit: bool) -> str:
    """`orders` are the date orders that the file may use. `explicit` means `--dates` was given."""
    parts, found = _parts(text), readings(text)
    values = {value for order, value in found.items() if order in orders}
    if not found:
        raise ValueError(f"{text[:60]!r} is not a time. Write it like 2027-03-01 09:00")
    if not values:
        raise ValueError(f"{text!r} does not go with --dates {next(iter(orders))}")
    if not explicit and "one" in parts and len(parts["year"]) == 2:
        raise ValueError(
            f"{text!r} has a short year. If the year is last, pass --dates {' or '.join(ORDERS)}"
        )
    if len(values) == 1:
        return values.pop()
    if "." in parts["gap"]:
        return found[DAY_FIRST]  # No country puts the month first between dots.
    raise ValueError(
        f"{text!r} is ambiguous: "
        + ", or ".join(f"{value[:10]} with --dates {order}" for order, value in found.items())
    )


def _parts(text: str) -> Parts:
    tidy = " ".join(text[:100].lower().split())
    match = next(filter(None, (form.fullmatch(tidy) for form in _FORMS)), None)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def _date(parts: Parts, order: str) -> date:
    if "one" in parts:
        day, month = (parts["one"], parts["other"])[:: 1 if order == DAY_FIRST else -1]
    elif "name" in parts:
        named = [each.startswith(parts["name"]) for each in _MONTHS.split()]
        day, month = parts["day"], str(named.index(True) + 1)
    else:
        day, month = parts["day"], parts["month"]
    return date(int(f"20{parts['year']}"[-4:]), int(month), int(day))


def _time(parts: Parts) -> str:
    if "hour" not in parts:
        return ""
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (half == "p")
    moment = time(hour, minute, second, int(parts.get("fraction", "").ljust(6, "0")[:6]))
    if "sign" in parts:
        return f"T{moment}{parts['sign']}{parts['hours']:0>2}:{parts.get('minutes', '00')}"
    return f"T{moment}{'Z' * ('utc' in parts)}"
