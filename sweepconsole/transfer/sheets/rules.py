"""Apply a mapping's columns, constants, value maps and rules to a row, while it is still text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import lru_cache

from sweepconsole.transfer.mappings import Origin
from sweepconsole.transfer.sheets.cells import Cell, is_empty
from sweepconsole.transfer.sheets.headers import COUNTED, Layout
from sweeps.formats import formulas
from sweeps.formats.base import Notes
from sweeps.text.wording import unknown

_LONGEST_COMPARED = 500

Conditions = dict[str, re.Pattern[str]]  # By field or header.


@dataclass
class Row:
    place: str
    cells: dict[str, Cell]  # By field. An empty cell is left out.
    fingerprint: int  # Equal for rows that are identical, even in the columns that are not read.

    def text(self, name: str) -> str:
        return self.cells[name].text.strip() if name in self.cells else ""

    @property
    def subject(self) -> str:
        """What the row is about, to end a message with."""
        name = self.text("ref") or self.text("sku")
        return f" ({name[:80]})" if name else ""


class Rules:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.mapping = layout, layout.names.mapping
        self.constants = {name: Cell(text) for name, text in self.mapping.constants.items()}
        self.values = {
            name: {_word(given): meant for given, meant in table.items()}
            for name, table in self.mapping.values.items()
        }
        self.rules = [
            (rule, _compiled(rule.when), _compiled(rule.unless)) for rule in self.mapping.rules
        ]

    def apply(self, place: str, texts: list[str], errors: Notes, remarks: Notes) -> Iterator[Row]:
        """Yield the row unless a rule skips it, or a row for each location that has a column."""
        picked = ((name, self._pick(origin, texts)) for name, origin in self.layout.found.items())
        cells = self.constants | {name: cell for name, cell in picked if cell}
        counts = [
            {"location": Cell(location)}
            | ({} if is_empty(texts[position]) else {COUNTED: Cell(texts[position], location)})
            for position, location in self.layout.locations.items()
        ]
        for count in counts or [{}]:
            row = Row(place, cells | count, hash(tuple(texts)))
            if self._translate(row, errors) and self._follow_rules(row, texts, remarks):
                yield row

    def _pick(self, origin: Origin, texts: list[str]) -> Cell | None:
        for header in origin.column:
            if text := self._under(header, texts):
                title = self.layout.header.cells[self.layout.positions[header][0]]
                terms = self._under(origin.minus, texts), self._under(origin.at_least, texts)
                return Cell(text[: origin.longest] if origin.longest else text, title, *terms)
        return None

    def _under(self, header: str, texts: list[str]) -> str:
        positions, mark = self.layout.positions.get(header), self.mapping.formats.text_mark
        if not positions or is_empty(text := texts[positions[0]]):
            return ""
        is_marked = mark and text.startswith(mark) and text[len(mark) :][:1].isdigit()
        return text[len(mark) :] if is_marked else text

    def _translate(self, row: Row, errors: Notes) -> bool:
        for name, table in self.values.items():
            if (text := row.text(name)) or ("" in table and name in self.layout.found):
                if (meant := table.get(_word(text), table.get("*"))) is None:
                    known = filter(None, self.mapping.values[name])
                    what = f"{row.cells[name].header or name}: {unknown('value', text, known)}"
                    errors.add(row.place, what + row.subject)
                    return False
                _set(row, name, Cell(meant))
        return True

    def _follow_rules(self, row: Row, texts: list[str], remarks: Notes) -> bool:
        for rule, when, unless in self.rules:
            if not self._hold(when, row, texts) or (unless and self._hold(unless, row, texts)):
                continue
            if rule.remark:
                remarks.add(row.place, rule.remark + row.subject, kind=rule.remark)
            if rule.skip:
                return False
            for name, text in rule.set.items():
                _set(row, name, Cell(text))
            for name, origin in rule.take.items():
                _set(row, name, self._pick(origin, texts))
            for name in [
                name for name in row.cells for each in rule.omit if fnmatchcase(name, each)
            ]:
                _set(row, name, None)
        return True

    def _hold(self, conditions: Conditions, row: Row, texts: list[str]) -> bool:
        for name, pattern in conditions.items():
            is_field = name in self.layout.names.columns
            if not pattern.match(_word(row.text(name) if is_field else self._under(name, texts))):
                return False
        return True


def _set(row: Row, name: str, cell: Cell | None) -> None:
    if cell and cell.text:
        row.cells[name] = cell
    else:
        row.cells.pop(name, None)


def _word(text: str) -> str:
    """Normalize a value, so that "Partially paid" and "partially_paid" are equal."""
    return text and _normalized(text[:_LONGEST_COMPARED])


@lru_cache(maxsize=4096)
def _normalized(text: str) -> str:
    return re.sub(r"[\s_]+", "_", formulas.restore(text).strip().lower())


def _compiled(conditions: dict[str, list[str]]) -> Conditions:
    return {
        name: re.compile("|".join(translate(_word(each)) for each in patterns) or "(?!)")
        for name, patterns in conditions.items()
    }
