"""Read a date however it is spelled, or say that it could be two."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from dateutil import parser

ORDERS = ("day-first", "month-first")

_NUMERIC = re.compile(r"(?<![0-9:./-])([0-9]{1,2}) ?([./ -]) ?([0-9]{1,2}) ?\2 ?[0-9]{2}")
# A part that the text leaves out shows as a difference between readings with these defaults.
_DEFAULTS = datetime(2004, 1, 1, 0), datetime(2008, 3, 3, 1)  # noqa: DTZ001


def readings(text: str) -> dict[str, str]:
    """Its ISO form under each order in which it is a date. A bare date stays bare."""
    for exact in (date.fromisoformat, datetime.fromisoformat):
        with suppress(ValueError):
            exact(text.upper())
            return dict.fromkeys(ORDERS, text)
    if len(text) > 80 or (re.fullmatch("[0-9.,]+", text) and text.count(".") != 2):
        return {}
    # The parser reads "GMT+2" the POSIX way, as two hours behind.
    text, found = re.sub(r"(?i)(?:GMT|UTC) ?(?=[+-][0-9])", " ", text), {}
    numeric = _NUMERIC.search(text)
    for order in ORDERS:
        day_first = bool(numeric) and order == ORDERS[0]
        with suppress(ValueError, ArithmeticError):
            moment, has_time = _parse(text, day_first)
            # It swaps the two if that is the only way to make a date.
            if not numeric or int(numeric[1]) == (moment.day if day_first else moment.month):
                found[order] = (moment if has_time else moment.date()).isoformat()
    return found


def read(text: str, orders: Collection[str], *, told: bool) -> str:
    """`orders` are those that the file may be using; `told`, that a flag has said which."""
    found = readings(text)
    values = {value for order, value in found.items() if order in orders}
    if not found:
        raise ValueError(f"{text[:60]!r} is not a time. Write it like 2027-03-01 09:00")
    if not values:
        raise ValueError(f"{text!r} does not go with --dates {next(iter(orders))}")
    if not told and not re.search("[0-9]{4}", text):
        raise ValueError(
            f"{text!r} has a short year. If the year is last, pass --dates {' or '.join(ORDERS)}"
        )
    if len(values) == 1:
        return values.pop()
    if (numeric := _NUMERIC.search(text)) and numeric[2] == ".":
        return found[ORDERS[0]]  # No country puts the month first between dots.
    raise ValueError(
        f"{text!r} is ambiguous: "
        + ", or ".join(f"{value[:10]} with --dates {order}" for order, value in found.items())
    )


def _parse(text: str, day_first: bool) -> tuple[datetime, bool]:
    one, other = (
        parser.parse(text, default=each, dayfirst=day_first, tzinfos=_zone) for each in _DEFAULTS
    )
    if one.date() != other.date():
        raise ValueError
    return one, one.hour == other.hour


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if name:  # Such as CST or IST, each of which is several zones.
        raise ValueError
    return None
