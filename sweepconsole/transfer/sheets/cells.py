"""Turn a cell into the value that its field would have in JSON."""

import re
from dataclasses import dataclass, field
from datetime import tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from sweepconsole.transfer.mappings import Formats
from sweepconsole.transfer.sheets import dates, numbers
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweepconsole.transfer.sheets.grids import Failed, Number
from sweeps.formats import formulas
from sweeps.formats.parsing import parse_json
from sweeps.text import money
from sweeps.text.times import parse_time

SEPARATORS = re.compile(r"[,;\r\n]")  # Between the names in one cell.

_EMPTY = re.compile(rf"\s*+{formulas.NULL}?\s*")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


class Cell(NamedTuple):
    text: str
    header: str = ""  # Empty if the text is the mapping's own.
    minus: str = ""  # For a number: the text of another to subtract, and of the least result.
    at_least: str = ""


@dataclass
class Convention:
    """A decimal mark or date order: given, or inferred from unambiguous values."""

    ways: tuple[str, ...]
    explicit: str | None
    proven: set[str] = field(default_factory=set)

    def learn(self, readings: dict[str, Any]) -> None:
        if len(readings) == 1:
            self.proven |= readings.keys()

    @property
    def possible(self) -> tuple[str, ...]:
        """The conventions that a value may use. If the file uses both, both stay possible."""
        if self.explicit:
            return (self.explicit,)
        return tuple(self.proven) if len(self.proven) == 1 else self.ways


class Cells:
    """Parses one file's cells. Call `learn` on every cell before calling `read` on any."""

    def __init__(self, formats: Formats, delimiter: str, zones: dict[str, tzinfo | None]) -> None:
        self.marks = Convention(tuple(numbers.MARKS), formats.decimal)
        self.orders = Convention(dates.ORDERS, formats.dates)
        self.delimiter = delimiter
        self.zones = zones  # By header.

    def learn(self, column: Column, cell: Cell, currency: str) -> None:
        if not cell.header or isinstance(cell.text, Number):
            return
        if column.holds in (Holds.COUNT, Holds.AMOUNT):
            self.marks.learn(numbers.readings(cell.text.strip(), currency))
        elif column.holds == Holds.TIME:
            self.orders.learn(dates.readings(cell.text.strip()))

    def read(self, column: Column, cell: Cell, currency: str) -> Any:
        """A count may be a fraction here. A time has an offset only if the file shows its zone."""
        if isinstance(cell.text, Failed):
            raise ValueError(f"{cell.text[:40]!r} has no value. Recalculate the sheet, and save it")
        if column.holds == Holds.TEXT:
            return str(formulas.restore(cell.text))
        text = formulas.restore(cell.text).strip()
        match column.holds:
            case Holds.COUNT:
                return self._sum(cell, "", decimals=0)
            case Holds.AMOUNT:
                return f"{self._sum(cell, currency, money.decimals(currency)):f}"
            case Holds.TIME:
                iso = dates.read(text, self.orders.possible, explicit=bool(self.orders.explicit))
                zone = self.zones.get(cell.header) or self.zones[""]
                return (
                    parse_time(iso, zone, is_deadline=column.is_deadline).isoformat()
                    if zone
                    else iso
                )
            case Holds.FLAG:
                return _flag(text)
            case Holds.NAMES if not text.startswith("["):
                return [name.strip() for name in SEPARATORS.split(text) if name.strip()]
            case Holds.NAMES | Holds.JSON:
                return _json(text)
        return text

    def _sum(self, cell: Cell, currency: str, decimals: int) -> Decimal:
        number = self._number(cell.text, currency, decimals)
        if cell.minus:
            number -= self._number(cell.minus, currency, decimals, signed=True)
        if cell.at_least:
            number = max(number, self._number(cell.at_least, currency, decimals))
        return number

    def _number(self, cell: str, currency: str, decimals: int, *, signed: bool = False) -> Decimal:
        text, sign = formulas.restore(cell).strip(), 1
        if signed and text.startswith("-"):
            text, sign = text[1:], -1
        if isinstance(cell, Number):
            return sign * numbers.read(text, ("point",))
        marks = self.marks.possible
        # In a comma-separated file, 1.234 is the normal form for a three-decimal currency.
        if decimals == 3 and self.delimiter == "," and "," not in text and "point" in marks:
            marks = ("point",)
        number = numbers.read(text, marks, currency)
        if not self.marks.explicit and decimals < 3 and number.as_tuple().exponent == -3:
            # Ignore what other rows suggest: few people would write 1.20 euros as 1.200.
            number = numbers.read(text, self.marks.ways, currency)
        return number if sign > 0 else -number


def is_empty(cell: str) -> bool:
    return not cell or _EMPTY.fullmatch(cell) is not None


def _json(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise ValueError(f"{error}. If the column means something else, --ignore it") from None


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"{text[:40]!r} is neither yes nor no")
    return _FLAGS[text.lower()]
