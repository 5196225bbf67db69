"""Turn a cell into the value that its field would have in JSON."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from sweepconsole.transfer.reading import parse_json
from sweepconsole.transfer.sheets import dates, formulas, numbers
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweeps import money

SEPARATORS = re.compile(r"[,;\r\n]")  # Between the names in one cell.

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


@dataclass
class Convention:
    """One of two ways to write something: as a flag says, or as the file's own values prove."""

    ways: tuple[str, ...]
    told: str | None
    proven: set[str] = field(default_factory=set)

    def learn(self, readings: dict[str, Any]) -> None:
        if len(readings) == 1:
            self.proven |= readings.keys()

    @property
    def possible(self) -> tuple[str, ...]:
        """A file that uses both proves nothing about any one value."""
        if self.told:
            return (self.told,)
        return tuple(self.proven) if len(self.proven) == 1 else self.ways


class Cells:
    """Shown every cell of a file with `learn`, it can then `read` them."""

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
        """None for a cell that is left out."""
        text = formulas.restore(cell)
        if column.holds == Holds.TEXT:
            return text if cell.strip() else None
        if (text := text.strip()).upper() in ("", "NULL"):
            return None
        match column.holds:
            case Holds.COUNT:
                return _whole(numbers.read(text, self.marks.possible), text)
            case Holds.AMOUNT:
                return f"{numbers.read(text, self._marks_for(text, currency), currency):f}"
            case Holds.TIME:
                return dates.read(text, self.orders.possible, told=bool(self.orders.told))
            case Holds.FLAG:
                return _flag(text)
            case Holds.NAMES if not text.startswith("["):
                return [name.strip() for name in SEPARATORS.split(text) if name.strip()]
            case Holds.NAMES | Holds.JSON:
                return parse_json(text)
        return text

    def _marks_for(self, text: str, currency: str) -> tuple[str, ...]:
        """Between commas, 1.234 is simply how a currency with three decimals is written."""
        usual = self.delimiter == "," and money.decimals(currency) == 3 and "," not in text
        return ("point",) if usual and "point" in self.marks.possible else self.marks.possible


def _whole(number: Decimal, text: str) -> int:
    if number != int(number):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(number)


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"{text[:40]!r} is neither yes nor no")
    return _FLAGS[text.lower()]
