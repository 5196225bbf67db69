"""A row's values as the text that a finding stores. Equal values give equal text."""

import json
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sweeps.text.escaping import escaped


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, timedelta):  # MySQL's TIME, which does not accept "1 day, 1:00:00".
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours:02}{str(rest).removeprefix('0')}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _with_bytes(found: dict[str, Any]) -> Any:
    return bytes.fromhex(found["hex"]) if found.keys() == {"hex"} else found


pack = json.JSONEncoder(ensure_ascii=False, default=_plain, check_circular=False).encode


def unpack(text: str) -> Any:
    """Decimals and times come back as text, which each database accepts in their place."""
    found = json.loads(text)
    if isinstance(found, dict):
        return {name: _with_bytes(v) if isinstance(v, dict) else v for name, v in found.items()}
    return [_with_bytes(each) if isinstance(each, dict) else each for each in found]


def as_text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else _plain(value)


def readable(value: Any) -> str | None:
    """For a page or an event."""
    return None if value is None else escaped(as_text(value))


def all_readable(values: Mapping[str, Any]) -> dict[str, str | None]:
    return {name: readable(value) for name, value in values.items()}


def as_literal(value: Any) -> str:
    """Only to show a statement. What runs has its values bound."""
    if value is None or isinstance(value, bool | int | float):
        return "NULL" if value is None else str(value).upper()
    quoted = as_text(value).replace("'", "''")
    return f"X'{quoted}'" if isinstance(value, bytes) else f"'{quoted}'"
