"""The time zone at the end of a header, as in "Created (UTC)" or "date_created_gmt"."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = r"(?P<sign>[+-])(?P<hours>[01]?[0-9]):?(?P<minutes>[0-5][0-9])?"
_UTC = rf"(?P<utc>(?i:utc|gmt)) ?(?:{_OFFSET})?"
_CITY = r"(?:A[a-z]+|Europe|Indian|Pacific|US)(?:/[\w+-]+)+"
_ABBREVIATION = r"(?<=[(\[])[A-Z]{1,4}T|[ECMP][SD]T|[CEW]ES?T|BST"
_NAME = rf"(?P<name>{_CITY}|{_ABBREVIATION})"
_ZONE = re.compile(rf"(?:[\s_(\[]|(?<=[a-z])(?=[A-Z]))(?:{_UTC}|{_NAME})[)\]]?\s*$")


def without_zone(header: str) -> str:
    return _ZONE.sub("", header)


def zone_in(header: str) -> tzinfo | None:
    """Raises a `ValueError` for an abbreviation: several zones share most of them."""
    if not (found := _ZONE.search(header)):
        return None
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] == "-" else offset)
    if found["utc"]:
        return UTC
    if "/" in found["name"] and found["name"] in available_timezones():
        return ZoneInfo(found["name"])
    raise ValueError(f"{header!r} does not name one time zone. Pass --time-zone, such as UTC")
