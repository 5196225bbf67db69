"""A file's cells as text: each way in which a CSV file splits, or each sheet of a workbook."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import IO, Any, Protocol

from sweepconsole.transfer import text
from sweeps.problems import Problem

DELIMITERS = ",;\t|"
LINES_SEARCHED = 50  # The header may follow lines of title and notes.
LONGEST_HEADER = 100_000
LONGEST_ROW = 10_000_000  # A line of JSON Lines fits, even if every quote in it is doubled.

Rows = Iterator[tuple[int, list[str]]]  # Each with the number of its first line.


class Number(str):
    """The text of a workbook's numeric cell. Its decimal mark is a point, whatever others use."""


class Failed(str):
    """The text of a workbook's cell that has an error, or a formula that was never calculated."""


@dataclass(frozen=True)
class Header:
    line: int  # The header's last line, if a cell contains a line break.
    cells: list[str]
    delimiter: str = ""  # Empty in a workbook.


class Grid(Protocol):
    @property
    def name(self) -> str: ...

    def headers(self) -> Iterable[Header]:
        """The rows that could be the header, in order."""

    def rows(self, header: Header) -> Rows:
        """The rows below the header. Raises a `Problem` where the file cannot be read."""


@dataclass(frozen=True)
class Csv:
    file: IO[bytes]
    name: str
    encoding: str
    is_guess: bool

    def headers(self) -> Iterator[Header]:
        start = islice(self._lines(), LINES_SEARCHED)
        lines = list(takewhile(lambda line: len(line) <= LONGEST_HEADER, start))
        for before, line in enumerate(lines):
            for delimiter in DELIMITERS if line.strip() else ():
                table = _reader(lines[before:], delimiter)
                with suppress(csv.Error):
                    cells = next(table)
                    yield Header(before + table.line_num, cells, delimiter)

    def rows(self, header: Header) -> Rows:
        first, size = header.line + 1, 0

        def measured() -> Iterator[str]:
            nonlocal size
            for line in islice(self._lines(), header.line, None):
                if (size := size + len(line)) > LONGEST_ROW:
                    why = f"the row is over {LONGEST_ROW:,} characters, or a quote is not closed"
                    raise Problem(f"{self.name}:{first}: {why}")
                yield line

        table = _reader(measured(), header.delimiter)
        try:
            for row in table:
                yield first, row
                first, size = header.line + table.line_num + 1, 0
        except csv.Error:
            why = "a quote is not closed, or not doubled inside its cell"
            raise Problem(f"{self.name}:{first}: {why}") from None

    def _lines(self) -> Iterator[str]:
        lines = text.lines(self.file, self.name, self.encoding, LONGEST_ROW)
        for number, line in enumerate(lines, 1):
            if self.is_guess and self.encoding == text.WINDOWS and not line.isascii():
                with suppress(UnicodeError):
                    line.encode(text.WINDOWS).decode()
                    raise Problem(
                        f"{self.name}:{number}: the line is UTF-8, but others are not. "
                        "Save the file in one encoding, or name it with --encoding"
                    )
            yield line


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    csv.field_size_limit(LONGEST_ROW)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
