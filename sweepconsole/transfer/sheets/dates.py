"""Parse a date in any common format, or report that it is ambiguous.

Only the parts are found here: parsers that take a whole date swap or invent parts until they fit.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, time

from babel.dates import get_month_names

DAY_FIRST = "day-first"
ORDERS = (DAY_FIRST, "month-first")

_MONTHS = {
    name.lower()[:length]: str(number)
    for number, name in get_month_names(locale="en").items()
    for length in range(3, 10)
}
_GAP, _DAY, _YEAR = r"(?: ?[./,-] ?| )", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DATES = (
    rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?){_GAP}{_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)(?P<gap>{_GAP})(?P<month>\d\d?){_GAP}{_YEAR}",  # Or the month comes first.
    rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_YEAR}",
    rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?)(?=[:.]| ?[ap])"
    r"(?P<rest>[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)?(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: \(.*\))?)?)?"
)
_FORMS = [re.compile(_WEEKDAY + each + _TIME, re.ASCII) for each in _DATES]

Parts = dict[str, str]


def readings(text: str) -> dict[str, str]:
    """The text's ISO form under each order in which it is valid. No time is added to a date."""
    parts, found = _parts(text), {}
    for order in ORDERS if parts else ():
        day, month = parts["day"], _MONTHS.get(parts["month"], parts["month"])
        if "gap" in parts and order != DAY_FIRST:
            day, month = month, day
        with suppress(ValueError):
            year = f"20{parts['year']}"[-4:]
            found[order] = f"{date(int(year), int(month), int(day))}{_time(parts)}"
    return found


def read(text: str, orders: Collection[str], *, explicit: bool) -> str:
    """`orders` are the date orders that the file may use. `explicit` means `--dates` was given."""
    parts, found = _parts(text), readings(text)
    values = {value for order, value in found.items() if order in orders}
    if not found:
        raise ValueError(f"{text[:60]!r} is not a time. Write it like 2027-03-01 09:00")
    if not values:
        raise ValueError(f"{text[:60]!r} does not go with --dates {next(iter(orders))}")
    if not explicit and "gap" in parts and len(parts["year"]) == 2:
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
    tidy = " ".join(text.lower().split()) if len(text) <= 100 else ""
    match = next(filter(None, (form.fullmatch(tidy) for form in _FORMS)), None)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def _time(parts: Parts) -> str:
    if not (hour := parts.get("hour")):
        return ""
    if half := parts.get("half"):
        hour = datetime.strptime(f"{hour} {half}m", "%I %p").strftime("%H")  # noqa: DTZ007
    rest = parts.get("rest", "")
    moment = time.fromisoformat(f"{hour:0>2}{rest[:4].replace('.', ':')}{rest[4:]}")
    if "sign" in parts:
        return f"T{moment}{parts['sign']}{parts['hours']:0>2}:{parts.get('minutes', '00')}"
    return f"T{moment}{'Z' * ('utc' in parts)}"
