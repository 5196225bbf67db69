"""Read the sheets of an .xlsx workbook. Formulas give the value that was last saved."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from itertools import takewhile
from typing import IO, Any

import openpyxl
from openpyxl.styles.numbers import is_datetime

from sweepconsole.transfer.sheets.grids import (
    LINES_SEARCHED,
    LONGEST_ROW,
    Failed,
    Header,
    Number,
    Rows,
)
from sweepconsole.transfer.spool import Spool
from sweeps.problems import Problem

LARGEST_UNZIPPED = 100_000_000  # Bytes. The library keeps all of a workbook's text in memory.
MOST_ROWS = 2**20  # Excel's own limit.

# openpyxl has no error of its own for a damaged file.
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


@dataclass(frozen=True)
class Worksheet:
    name: str
    spooled: Spool[tuple[int, list[str]]]

    def headers(self) -> Iterator[Header]:
        start = takewhile(lambda row: row[0] <= LINES_SEARCHED, self.spooled)
        return (Header(number, cells) for number, cells in start)

    def rows(self, header: Header) -> Rows:
        width = len(header.cells)
        for number, cells in self.spooled:
            if number > header.line:
                yield number, cells + [""] * (width - len(cells))


def worksheets(file: IO[bytes], name: str) -> list[Worksheet]:
    """The sheets that are not hidden."""
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(each.file_size for each in archive.infolist())
        if size > LARGEST_UNZIPPED:
            why = f"unzipped, it is over {LARGEST_UNZIPPED:,} bytes. Save it as CSV"
            raise Problem(f"{name}: {why}")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book, formulas = (  # The library shows either values or formulas.
                openpyxl.load_workbook(file, read_only=True, data_only=only, keep_links=False)
                for only in (True, False)
            )
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            several = len(shown) > 1
            return [
                _read(each, formulas[each.title], f"{name}[{each.title}]" if several else name)
                for each in shown
            ]
    except _DAMAGED:
        why = "it is a workbook or archive that cannot be read. Save it as .xlsx or CSV"
        raise Problem(f"{name}: {why}, with no password") from None


def _read(sheet: Any, formulas: Any, name: str) -> Worksheet:
    spooled: Spool[tuple[int, list[str]]] = Spool()
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut rows off.
    formulas.reset_dimensions()
    for number, views in enumerate(zip(sheet.iter_rows(), formulas.iter_rows(), strict=True), 1):
        cells = list(map(_text, *views))
        if number > MOST_ROWS:
            raise Problem(f"{name}: it has over {MOST_ROWS:,} rows")
        if (size := sum(map(len, cells))) > LONGEST_ROW:
            raise Problem(f"{name}:{number}: the row is over {LONGEST_ROW:,} characters")
        if size:
            spooled.append((number, cells))
    return Worksheet(name, spooled)


def _text(cell: Any, formula: Any) -> str:
    match value := cell.value:
        case None if (cell.data_type, formula.data_type) == ("n", "f"):  # "" has the type "str".
            return Failed(formula.value if isinstance(formula.value, str) else "=")
        case str() if cell.data_type == "e":
            return Failed(value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
            return Number(f"{value:.15G}".zfill(zeros))  # As many digits as Excel shows.
        case datetime() if value.time() == time.min and is_datetime(cell.number_format) == "date":
            return value.date().isoformat()
    return str(value)
