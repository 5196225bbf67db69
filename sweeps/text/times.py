"""Read a time or a period that a person wrote, without guessing."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from sweeps.text.wording import counted

# Leaves room for a zone's offset and a grace period on either side.
EARLIEST, LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)

# Python alone would read the Unix time "1772030100" as a day in 1772, and a week as its Monday.
_DATE = r"\d{4}-?(\d\d-?\d\d|W\d\d-?\d)"
# Python alone would read the 10.30 of "2027-03-01 10.30" as ten o'clock and a fraction.
_TIME = r"\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[+-]\d\d(:?[0-5]\d){0,2})?"
_PERIOD = re.compile(r"\s*(\d{1,8}|\d{1,3},\d{3}|\d\d?,\d{3},\d{3})\s*([a-z]+)\s*")
_UNITS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def parse_time(text: str, zone: tzinfo, *, is_deadline: bool = False) -> datetime:
    """An ISO 8601 time, in UTC. With no offset it is local time in `zone`.

    A date without a time means the start of that day, or for a deadline, its end.
    """
    text = text.strip()
    try:
        if re.fullmatch(_DATE, text):
            day = date.fromisoformat(text)
            if is_deadline and day < date.max:
                day += timedelta(days=1)
            return _bounded(datetime.combine(day, time.min, zone))
        if not re.fullmatch(f"{_DATE}[T ]{_TIME}", text.upper()):
            raise ValueError
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(
            f"{text[:60]!r} is not a time. Write it like 2027-03-01T09:00:00Z or 2027-03-01"
        ) from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"{text} falls in a clock change in {zone}. Add its UTC offset")
    return _bounded(moment)


def parse_period(text: str) -> timedelta:
    """Requires a unit. Django reads 30 as seconds, and that retention would delete everything."""
    match = _PERIOD.fullmatch(text.lower())
    for unit, size in _UNITS.items():
        if match and match[2] in (unit, f"{unit}s", unit[0], unit[:3], f"{unit[:3]}s"):
            return timedelta(seconds=int(match[1].replace(",", "")) * size)
    raise ValueError("Write a number of seconds, minutes, hours, days or weeks, such as 4 hours.")


def format_period(period: timedelta) -> str:
    """Never rounds, so that `parse_period` reads back the same period."""
    seconds = int(period.total_seconds())
    unit = next((unit for unit, size in _UNITS.items() if seconds and seconds % size == 0), "hour")
    return counted(seconds // _UNITS[unit], unit)


def _bounded(moment: datetime) -> datetime:
    """Clamp, since other systems write 0001-01-01 and 9999-12-31 for "always" and "never"."""
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)
