"""The field types of records. Each accepts the common ways to write a value, and never guesses."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from django.core.exceptions import ValidationError
from django.utils import timezone
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    StrictBool,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic.fields import FieldInfo

from sweeps.text.times import format_period, parse_period, parse_time

LARGEST_COUNT = 1_000_000_000
LARGEST_AMOUNT = Decimal(10**12)
DEEPEST_METADATA = 32
LONGEST_METADATA = 100_000  # Characters, as JSON.
MOST_CHILDREN = 1000

_ENORMOUS = 10**30
_AMOUNT = r"^[0-9]{1,30}(\.[0-9]{1,30})?$"

T = TypeVar("T")


def checked_by(validate: Callable[[T], None]) -> AfterValidator:
    """Use a Django model field's validator on a record's field."""

    def check(value: T) -> T:
        try:
            validate(value)
        except ValidationError as error:
            raise ValueError(error.messages[0]) from None
        return value

    return AfterValidator(check)


def _is_strict(info: ValidationInfo) -> bool:
    """True in the API, which accepts only the JSON types that it documents. False for files."""
    return bool(info.config and info.config.get("strict"))


def _storable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("contains a NUL or half of a surrogate pair, which cannot be stored")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


def _id_as_text(value: Any, info: ValidationInfo) -> Any:
    return str(value) if type(value) is int and not _is_strict(info) else value


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a whole number, not true or false")
    # Pydantic would take hours to expand 1e999999999, and Python refuses to print it.
    if isinstance(value, int | Decimal) and not -_ENORMOUS < value < _ENORMOUS:
        raise ValueError(f"must be between 0 and {LARGEST_COUNT:,}")
    if isinstance(value, Decimal) and 0 < value.copy_abs() < 1:
        raise ValueError("must be a whole number")
    return value


def _amount(value: Any, info: ValidationInfo) -> Decimal:
    if _is_strict(info) and not isinstance(value, str):  # A bare 4000 may well mean cents.
        raise ValueError('must be text in major units, such as "40.00"')
    text = value if _is_strict(info) else str(value).strip()
    if isinstance(value, bool) or not re.fullmatch(_AMOUNT, text):
        raise ValueError(f'{text[:40]!r} is not an amount. Write it like "1234.50", with no sign')
    if Decimal(text) >= LARGEST_AMOUNT:
        raise ValueError(f"must be less than {LARGEST_AMOUNT:,}")
    return Decimal(text)


def _time(value: Any, info: ValidationInfo, *, is_deadline: bool = False) -> datetime:
    if isinstance(value, datetime):
        return value
    if not isinstance(value, str):
        raise ValueError('must be text, such as "2027-03-01T09:00:00Z"')
    zone = (info.context or {}).get("zone") or timezone.get_current_timezone()
    return parse_time(value, zone, is_deadline=is_deadline)


def _deadline(value: Any, info: ValidationInfo) -> datetime:
    return _time(value, info, is_deadline=True)


def _period(value: Any) -> timedelta:
    try:
        return value if isinstance(value, timedelta) else parse_period(str(value))
    except ValueError:
        raise ValueError(f'{str(value)[:40]!r} is not a period. Write it like "4 hours"') from None


def _plain_json(value: Any, depth: int = 0) -> Any:
    """Check metadata, and turn its decimals into floats. The parser makes decimals for money."""
    if depth > DEEPEST_METADATA:
        raise ValueError(f"is nested more than {DEEPEST_METADATA} levels deep")
    if isinstance(value, dict):
        return {_storable(key): _plain_json(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain_json(each, depth + 1) for each in value]
    if isinstance(value, Decimal):
        if value.adjusted() > 300:
            raise ValueError(f"holds the number {value:.3G}, which is too large")
        return float(value)
    return _storable(value) if isinstance(value, str) else value


WORD = BeforeValidator(_word)  # Trims and lowercases a choice: `Annotated[Status, WORD]`.
_AS_TEXT = BeforeValidator(_id_as_text)
_TRIMMED = BeforeValidator(_trimmed)
STORABLE = AfterValidator(_storable)

_ANY_TIME = WithJsonSchema(
    {
        "anyOf": [
            {"type": "string", "format": "date-time"},
            {"type": "string", "description": "An ISO 8601 date or time, in the workspace's zone."},
        ]
    },
    mode="validation",
)

# An identifier loses the spaces around it. Free text is kept exactly.
Name = Annotated[str, StringConstraints(min_length=1, max_length=200), _AS_TEXT, _TRIMMED, STORABLE]
Label = Annotated[str, StringConstraints(max_length=200), _AS_TEXT, _TRIMMED, STORABLE]
Text = Annotated[str, StringConstraints(max_length=2000), _AS_TEXT, STORABLE]
Prose = Annotated[Text, AfterValidator(_not_blank)]
LongText = Annotated[str, StringConstraints(max_length=100_000), _AS_TEXT, STORABLE]
Count = Annotated[int, Field(ge=0, le=LARGEST_COUNT), BeforeValidator(_whole_number)]
Quantity = Annotated[int, Field(ge=1, le=LARGEST_COUNT), BeforeValidator(_whole_number)]
Amount = Annotated[
    Decimal,
    BeforeValidator(_amount),
    PlainSerializer(lambda amount: f"{amount:f}"),
    WithJsonSchema({"type": "string", "pattern": _AMOUNT, "examples": ["40.00"]}),
]
_OMITTED_IF_EMPTY = Field(exclude_if=operator.not_)
Flag = Annotated[StrictBool, _OMITTED_IF_EMPTY]
Children = Annotated[list[T], Field(max_length=MOST_CHILDREN), _OMITTED_IF_EMPTY]
Time = Annotated[datetime, BeforeValidator(_time), _ANY_TIME]
_END_OF_DAY = BeforeValidator(_deadline)
Deadline = Annotated[datetime, _END_OF_DAY, _ANY_TIME]
Period = Annotated[
    timedelta,
    BeforeValidator(_period),
    PlainSerializer(format_period),
    WithJsonSchema({"type": "string", "examples": ["4 hours"]}),
]
Metadata = Annotated[dict[str, Any], AfterValidator(_plain_json)]


def is_deadline(field: FieldInfo) -> bool:
    return _END_OF_DAY in field.metadata or field.annotation == Deadline | None
