"""The columns of each type of record, derived from its shape."""

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from sweepconsole.transfer import FORMATS, WORKSPACE
from sweepconsole.transfer.workspaces import WorkspaceRecord
from sweeps.formats.fields import is_deadline
from sweeps.formats.shapes import Shape

LINES = {"cart": "items", "order": "lines"}  # These types have one CSV row per item or line.
PAYMENTS = "payments"


class Holds(Enum):
    TEXT = auto()
    WORD = auto()  # A choice or a period.
    COUNT = auto()
    AMOUNT = auto()
    TIME = auto()
    FLAG = auto()
    NAMES = auto()
    JSON = auto()


@dataclass(frozen=True)
class Column:
    name: str
    field: str
    holds: Holds
    required: bool = False
    may_be_empty: bool = False  # The column is required, but an empty cell means "".
    part: str = ""  # The child list that it belongs to, such as "lines". Empty for the record.
    is_deadline: bool = False  # A bare date means the end of that day.


@cache
def columns(type_name: str) -> tuple[Column, ...]:
    """The type's columns, in the order of an export."""
    if type_name == WORKSPACE:
        return columns_of(WorkspaceRecord)
    shape, lines = FORMATS[type_name].shape, LINES.get(type_name)
    own = [each for each in columns_of(shape) if each.name != lines]
    parts = _parts(shape, lines) if lines else []
    essential = [each for each in own if each.required]
    others = [each for each in own if not each.required]
    return Column(WORKSPACE, WORKSPACE, Holds.WORD), *essential, *parts, *others


def readable(type_name: str) -> tuple[Column, ...]:
    """The columns of an import: also `type`, stock's `location`, and one payment of an order."""
    extra = [Column("type", "type", Holds.WORD)]
    if type_name == "stock":
        extra.append(Column("location", "location", Holds.TEXT))
    if type_name == "order":
        extra += _parts(FORMATS[type_name].shape, PAYMENTS, prefix="payment_")
    return *columns(type_name), *extra


def _parts(shape: type[Shape], part: str, prefix: str = "") -> list[Column]:
    [inner] = get_args(_bare(shape.model_fields[part].annotation))
    return [
        replace(each, name=prefix + each.name, required=False, part=part)
        for each in columns_of(inner)
    ]


def columns_of(shape: type[Shape]) -> tuple[Column, ...]:
    found = []
    for name, field in shape.model_fields.items():
        holds, required = _holds(_bare(field.annotation)), field.is_required()
        at_least = any(getattr(each, "min_length", None) for each in field.metadata)
        may_be_empty = required and holds == Holds.TEXT and not at_least
        found.append(Column(name, name, holds, required, may_be_empty, "", is_deadline(field)))
    return tuple(found)


def _holds(kind: Any) -> Holds:
    if get_origin(kind) is list:
        return Holds.NAMES if _bare(get_args(kind)[0]) is str else Holds.JSON
    if get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, Shape)):
        return Holds.JSON
    plain = {
        str: Holds.TEXT,
        int: Holds.COUNT,
        Decimal: Holds.AMOUNT,
        datetime: Holds.TIME,
        bool: Holds.FLAG,
    }
    return plain.get(kind, Holds.WORD)


def _bare(annotation: Any) -> Any:
    """Strip `Annotated` and `| None` from a type annotation."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(each for each in get_args(annotation) if each is not NoneType))
    return annotation
