"""Read a time that a person wrote, without guessing."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

# Leaves room for a zone's offset and a grace period on either side.
EARLIEST, LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)


def parse_time(text: str, zone: tzinfo, *, is_deadline: bool = False) -> datetime:
    """An ISO 8601 time, in UTC. With no offset it is wall time in `zone`.

    A bare date is the start of that day, or for a deadline, its close.
    """
    text = text.strip()
    with suppress(ValueError):
        day = date.fromisoformat(text)
        if is_deadline and day < date.max:
            day += timedelta(days=1)
        return _bounded(datetime.combine(day, time.min, zone))
    try:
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


def _bounded(moment: datetime) -> datetime:
    """Systems write 0001-01-01 and 9999-12-31 for "always" and "never"; both keep that sense."""
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)
