"""Read a rule's `at` column. A row is never taken to be older than it may be.

The database only narrows the rows down, in a way that can use an index. `Clock.read` decides.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from sweepconsole.sources.foreign.columns import Kind
from sweepconsole.sources.foreign.errors import SourceError
from sweepconsole.sources.rules.sql import Dialect
from sweeps.text.times import EARLIEST, LATEST

# Unix time in seconds from 1973 to the year 5138. Milliseconds and microseconds for the same years
# are a thousand and a million times these, so a number's size gives its unit.
FIRST_SECOND, LAST_SECOND = 10**8, 10**11
_UNITS = (1, 1000, 1_000_000)
_JULIAN_DAYS, _JULIAN_EPOCH = (2_440_588, 2_500_000), 2_440_587.5  # As SQLite's julianday() gives.

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*)?) ?(Z|UTC|[+-][\d:]+)?")
_NO_TIME = re.compile(r"|infinity|0000-00-00.*")


class Unreadable(ValueError):
    """The value is not a time."""


def no_zone(column: str) -> SourceError:
    return SourceError(
        f"The times in {column!r} have no zone. Give the source the `time_zone` that its "
        'application writes them in, such as "UTC" or "Europe/Berlin".'
    )


@dataclass(frozen=True)
class Clock:
    name: str
    column: str  # Quoted.
    kind: Kind
    dialect: Dialect
    zone: ZoneInfo | None

    def check(self) -> None:
        if self.dialect == "sqlite":
            return  # Any column can hold anything, so `read` checks each value.
        if self.kind in (Kind.PLAIN, Kind.OTHER):
            raise SourceError(f"`at` must be a date, a time or a Unix time, unlike {self.name!r}.")
        if self.kind == Kind.LOCAL_TIME and not self.zone:
            raise no_zone(self.name)

    @property
    def selected(self) -> str:
        """The SQL whose value `read` takes."""
        if self.dialect == "postgresql":
            return f"CAST({self.column} AS text)"
        is_moment = self.dialect == "mysql" and self.kind == Kind.MOMENT
        return f"UNIX_TIMESTAMP({self.column})" if is_moment else self.column

    def narrowing(self, cutoff: datetime) -> str:
        """A condition that holds for each time up to `cutoff`, and for each unreadable value."""
        column, seconds = self.column, int(cutoff.timestamp()) + 1
        local = cutoff.astimezone(self.zone or UTC).replace(tzinfo=None)
        numbers = " OR ".join(
            f"{column} BETWEEN {FIRST_SECOND * unit if unit > 1 else 1} AND {seconds * unit}"
            for unit in _UNITS
        )
        numbers += f" OR {column} >= {LAST_SECOND * _UNITS[-1]}"
        if self.dialect == "sqlite":
            latest = max(local, cutoff.astimezone(UTC).replace(tzinfo=None))
            text = f"COALESCE(julianday({column}), 0) <= julianday('{latest}', '+1 second')"
            return f"CASE typeof({column}) WHEN 'text' THEN {text} ELSE {numbers} END"
        if self.kind == Kind.MOMENT and self.dialect == "mysql":
            return f"{column} <= FROM_UNIXTIME({seconds + 7200})"  # The clocks may have gone back.
        if self.kind in (Kind.MOMENT, Kind.LOCAL_TIME):
            return f"{column} <= '{cutoff if self.kind == Kind.MOMENT else local}'"
        return f"{column} IS NOT NULL" if self.kind == Kind.TEXT else numbers

    def read(self, value: Any) -> datetime | None:
        """None for a row that has no time, which applications also write as zero."""
        if isinstance(value, int | float | Decimal):
            return _from_number(float(value))
        if isinstance(value, datetime):
            return self._with_zone(value)
        text = "" if value is None else str(value).strip()
        if match := _ISO.fullmatch(text):
            try:
                moment = datetime.fromisoformat(match[1] + (match[2] or "").replace("UTC", "Z"))
                return self._with_zone(moment)
            except ValueError:
                pass
        if _NUMBER.fullmatch(text):
            return _from_number(float(text))
        if _NO_TIME.fullmatch(text):
            return None
        if text == "-infinity":
            return EARLIEST
        raise Unreadable

    def has_time(self, value: Any) -> bool:
        try:
            return self.read(value) is not None
        except Unreadable:
            return False

    def _with_zone(self, moment: datetime) -> datetime:
        if not EARLIEST.year < moment.year < LATEST.year:  # Written for "always" or "never".
            return EARLIEST if moment.year <= EARLIEST.year else LATEST
        if moment.tzinfo:
            return moment.astimezone(UTC)
        if self.zone is None:
            raise no_zone(self.name)
        # When the clocks change, one local time can mean two moments. Take the later.
        first, second = self.zone.utcoffset(moment), self.zone.utcoffset(moment.replace(fold=1))
        return (moment - min(first or timedelta(0), second or timedelta(0))).replace(tzinfo=UTC)


def _from_number(number: float) -> datetime | None:
    if number <= 0:
        return None
    if _JULIAN_DAYS[0] <= number < _JULIAN_DAYS[1]:
        return datetime.fromtimestamp((number - _JULIAN_EPOCH) * 86400, UTC)
    for unit in _UNITS:
        if FIRST_SECOND <= number / unit < LAST_SECOND:
            return datetime.fromtimestamp(number / unit, UTC)
    raise Unreadable
