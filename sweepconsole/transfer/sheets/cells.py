"""Turn a cell into the value that its field would have in JSON."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from sweepconsole.transfer.sheets import dates, numbers
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweeps.formats import formulas
from sweeps.formats.parsing import parse_json
from sweeps.text import money

SEPARATORS = re.compile(r"[,;\r\n]")  # Between the names in one cell.

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


@dataclass
class Convention:
    """A decimal mark or date order: set by a flag, or inferred from unambiguous values."""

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

    def __init__(self, decimal: str | None, order: str | None, delimiter: str) -> None:
        self.marks = Convention(tuple(numbers.MARKS), decimal)
        self.orders = Convention(dates.ORDERS, order)
        self.delimiter = delimiter

    def learn(self, column: Column, text: str, currency: str) -> None:
        if column.holds in (Holds.COUNT, Holds.AMOUNT):
            self.marks.learn(numbers.readings(text.strip(), currency))
        elif column.holds == Holds.TIME:
            self.orders.learn(dates.readings(text.strip()))

    def read(self, column: Column, cell: str, currency: str) -> Any:
        """Return the cell's value, or None if it is empty."""
        if is_empty(cell):
            return None
        if column.holds == Holds.TEXT:
            return formulas.restore(cell)
        text = formulas.restore(cell).strip()
        match column.holds:
            case Holds.COUNT:
                return _whole(self._number(text, "", decimals=0), text)
            case Holds.AMOUNT:
                return f"{self._number(text, currency, money.decimals(currency)):f}"
            case Holds.TIME:
                return dates.read(text, self.orders.possible, explicit=bool(self.orders.explicit))
            case Holds.FLAG:
                return _flag(text)
            case Holds.NAMES if not text.startswith("["):
                return [name.strip() for name in SEPARATORS.split(text) if name.strip()]
            case Holds.NAMES | Holds.JSON:
                return _json(text)
        return text

    def _number(self, text: str, currency: str, decimals: int) -> Decimal:
        marks = self.marks.possible
        # In a comma-separated file, 1.234 is the normal form for a three-decimal currency.
        if decimals == 3 and self.delimiter == "," and "," not in text and "point" in marks:
            marks = ("point",)
        number = numbers.read(text, marks, currency)
        if not self.marks.explicit and decimals < 3 and number.as_tuple().exponent == -3:
            # Ignore what other rows suggest: few people would write 1.20 euros as 1.200.
            return numbers.read(text, self.marks.ways, currency)
        return number


def is_empty(cell: str) -> bool:
    return re.fullmatch(rf"\s*{formulas.NULL}?\s*", cell) is not None


def _whole(number: Decimal, text: str) -> int:
    if number != int(number):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(number)


def _json(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise ValueError(f"{error}. If the column means something else, --ignore it") from None


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"{text[:40]!r} is neither yes nor no")
    return _FLAGS[text.lower()]
