"""Parse JSON without rounding or guessing, and describe a record's validation errors."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NoReturn

from pydantic import ValidationError

from sweeps.text.escaping import visible


def parse_json(text: str) -> Any:
    try:
        return json.loads(
            text,
            parse_int=_integer,
            parse_float=Decimal,
            parse_constant=_no_constant,
            object_pairs_hook=_no_repeats,
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error.msg} (column {error.colno})") from None
    except (RecursionError, ArithmeticError):
        raise ValueError("the JSON is nested too deeply, or has an enormous number") from None


def _integer(digits: str) -> int:
    try:
        return int(digits)
    except ValueError:  # Python converts only a few thousand digits.
        raise OverflowError from None


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"not valid JSON: {name} is not a number")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for name, value in pairs:
        if data.setdefault(name, value) != value:
            raise ValueError(f"{visible(name[:80])}: is given twice, with different values")
    return data


def field_errors(error: ValidationError, *, skip: int = 0) -> Iterator[tuple[str, str]]:
    """Each error's field, such as `lines[0].sku`, and message. `skip` drops leading path parts."""
    for each in error.errors():
        parts = each["loc"][skip:]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
        if each["type"] == "missing":
            message = "is required" if path else "a JSON object is required"
        elif each["type"] == "value_error":
            message = str(each["ctx"]["error"])
        else:
            wanted = "should be an object" if each["type"] == "model_type" else each["msg"]
            wanted = wanted.removeprefix("Input ").removeprefix("String ").removeprefix("List ")
            message = wanted.replace(" after validation", "") + _got(each["input"])
        yield path.lstrip("."), message


def _got(value: object) -> str:
    if isinstance(value, dict | list):
        return ""
    return f" (got {repr(value[:60]) if isinstance(value, str) else str(value)[:60]})"
