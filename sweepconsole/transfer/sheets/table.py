"""Read the rows below a header. A row that may not be data gets an error or a remark."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

from sweepconsole.transfer.reading import LONGEST_LINE
from sweepconsole.transfer.sheets.columns import Column
from sweepconsole.transfer.sheets.headers import Header, Names, plain
from sweeps.formats.base import Notes

ByColumn = dict[Column, str]

_TOTALS = re.compile(r"\s*(?:grand |sub)?(?:totals?|sum):?\s*", re.IGNORECASE)


@dataclass
class Table:
    text: IO[str]
    label: str
    header: Header
    names: Names

    def rows(self, errors: Notes, remarks: Notes) -> Iterator[tuple[str, ByColumn]]:
        """Each row's place and cells, without empty rows and repeats of the header."""
        columns, width = self.names.match(self.header), len(self.header.cells)
        last, uneven = None, False
        for place, row in self._parsed(errors):
            if self.names.is_header(row):
                if [*map(plain, row)] != [*map(plain, self.header.cells)]:
                    errors.add(place, "another header begins here. Give each table its own file")
                    return
            elif message := self._too_many_cells(row):
                errors.add(place, message)
            else:
                if len(row) != width and not uneven:
                    uneven = True
                    remarks.add(place, f"it is the first with {len(row)} cells, not {width}")
                if self._cell_contains_rows(row):
                    remarks.add(place, "a quoted cell here seems to hold the rows after it")
                last = place, row
                yield place, {c: row[index] if index < len(row) else "" for index, c in columns}
        if last and _TOTALS.fullmatch(name := next(cell for cell in last[1] if cell.strip())):
            errors.add(last[0], f"{name!r} looks like a row of totals. Delete it, or move it up")

    def _parsed(self, errors: Notes) -> Iterator[tuple[str, list[str]]]:
        self.text.seek(0)
        csv.field_size_limit(LONGEST_LINE)
        start, lines = self.header.line, islice(self.text, self.header.line, None)
        table = csv.reader(
            lines, delimiter=self.header.delimiter, skipinitialspace=True, strict=True
        )
        place = f"{self.label}:{start + 1}"
        try:
            for row in table:
                if "".join(row).replace("\x1a", "").strip():
                    yield place, row
                place = f"{self.label}:{start + table.line_num + 1}"
        except csv.Error as error:
            errors.add(place, f"a quote is not closed, or not doubled inside its cell ({error})")

    def _too_many_cells(self, row: list[str]) -> str:
        named = 1 + max(place for place, cell in enumerate(self.header.cells) if cell.strip())
        if not "".join(row[named:]).strip():
            return ""
        return (
            f"it has {len(row)} cells, and the header {named}. Give each column a header, "
            f"and put quotes around a value with {self.header.delimiter!r} in it"
        )

    def _cell_contains_rows(self, row: list[str]) -> bool:
        further = (line for cell in row for line in cell.splitlines()[1:])
        return any(0 < line.count(self.header.delimiter) == len(row) - 1 for line in further)
