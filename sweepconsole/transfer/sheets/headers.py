"""Find a table's header line and delimiter, and match its cells to a type's columns."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import groupby, islice
from typing import IO

from sweepconsole.transfer.sheets.columns import Column

DELIMITERS = ",;\t|"
LINES_SEARCHED = 50  # How many lines of title and notes may come first.


@dataclass(frozen=True)
class Header:
    line: int  # The header's last line, if a cell contains a line break.
    delimiter: str
    cells: list[str]


def plain(header: str) -> str:
    """Normalize a header, so that "Pay by", "PAY_BY" and "payBy" are equal."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


class Names:
    """Maps headers to columns: by the column's own name, unless `--column` gave another."""

    def __init__(
        self, columns: Sequence[Column], renamed: Mapping[str, str], ignored: Sequence[str]
    ) -> None:
        by_name = {column.name: column for column in columns}
        renamed = {name: header for name, header in renamed.items() if name in by_name}
        self.columns = columns
        self.renamed = renamed
        self.ignored = set(map(plain, ignored))
        own = {plain(name): column for name, column in by_name.items() if name not in renamed}
        self.by_header = {
            name: [column] for name, column in own.items() if name not in self.ignored
        }
        for header in set(map(plain, renamed.values())):
            self.by_header[header] = [by_name[n] for n, h in renamed.items() if plain(h) == header]
        self.required = {plain(renamed.get(c.name, c.name)) for c in columns if c.required}

    def find(self, text: IO[str]) -> Header | None:
        """The first line that has every required column, or else the one that names the most."""
        candidates = list(_candidates(list(islice(text, LINES_SEARCHED))))
        text.seek(0)

        def score(header: Header) -> tuple[int, int, int]:
            known = len(self.by_header.keys() & map(plain, header.cells))
            return known, len(header.cells) * (not known), -header.line

        for _, on_one_line in groupby(candidates, key=lambda header: header.line):
            if self.is_header((best := max(on_one_line, key=score)).cells):
                return best

        return max(candidates, key=score, default=None)

    def match(self, header: Header) -> list[tuple[int, Column]]:
        """Pair positions with columns. An exact `--column` header wins over a similar one."""
        exact = {name for name, cell in self.renamed.items() if cell in header.cells}
        return [
            (place, column)
            for place, cell in enumerate(header.cells)
            for column in self.by_header.get(plain(cell), ())
            if column.name not in exact or cell == self.renamed[column.name]
        ]

    def is_header(self, cells: Sequence[str]) -> bool:
        return self.required <= {plain(cell) for cell in cells if len(cell) < 100}

    def extra(self, header: Header) -> list[str]:
        expected = self.by_header.keys() | self.ignored | {""}
        return [cell.strip() for cell in header.cells if plain(cell) not in expected]

    def errors_in(self, header: Header) -> Iterator[str]:
        found = [column.name for _, column in self.match(header)]
        seen = ", ".join(repr(cell.strip()[:40]) for cell in header.cells[:30])
        extra = {plain(cell): cell for cell in self.extra(header)}
        for name, required in ((column.name, column.required) for column in self.columns):
            # One letter off is a typo. A longer name, such as customer_id, is another column.
            alike = [each for each in extra if abs(len(each) - len(plain(name))) <= 1]
            if found.count(name) > 1:
                yield f"{name}: two columns have this header"
            elif name in found:
                continue
            elif name in self.renamed:
                yield f"{name}: there is no column {self.renamed[name]!r}. The headers are {seen}"
            elif close := get_close_matches(plain(name), alike, n=1, cutoff=0.8):
                cell = extra[close[0]]
                flags = f"--column '{name}={cell}', or --ignore '{cell}'"
                yield f"Is {cell!r} meant as {name}? Pass {flags}"
            elif required:
                yield f"{name}: no column has it. Name one with --column {name}=HEADER, from {seen}"


def _candidates(lines: list[str]) -> Iterator[Header]:
    lines = [line.lstrip("\ufeff") for line in lines]
    for before, line in enumerate(lines):
        for delimiter in DELIMITERS if line.strip() else ():
            table = csv.reader(
                lines[before:], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            with suppress(csv.Error):
                cells = next(table)
                yield Header(before + table.line_num, delimiter, cells)
