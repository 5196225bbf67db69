"""Stream the rows of a CSV file or workbook through a mapping. This knows nothing of records."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from decimal import Decimal
from typing import IO, Any
from zoneinfo import ZoneInfo

from sweepconsole.transfer import text
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.transfer.sheets import table
from sweepconsole.transfer.sheets.cells import Cells
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweepconsole.transfer.sheets.grids import LONGEST_HEADER, Csv, Grid, Header
from sweepconsole.transfer.sheets.headers import Layout, Names
from sweepconsole.transfer.sheets.rules import Row, Rules
from sweepconsole.transfer.sheets.zones import zone_in
from sweeps.formats.base import Notes
from sweeps.problems import Problem
from sweeps.text.wording import few

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # How .xlsx and .xls files begin.
_IDENTIFIERS = ("ref", "sku", "code", "key", "provider_ref")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+")


class Sheet:
    """Iterate over it for each row's place, and its values by column name, as JSON would have them.

    A row with a bad cell goes to `errors` instead. A file that cannot be read raises a `Problem`.
    The file must be seekable, since it is read twice: first to learn how it writes its values.
    """

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        mapping: Mapping,
        columns: Sequence[Column],
        errors: Notes,
        remarks: Notes,
    ) -> None:
        self.columns = {column.name: column for column in columns}
        mapping.check(self.columns)
        self.file, self.name, self.mapping = file, name, mapping
        self.errors, self.remarks = errors, remarks

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for row in self.rows():
            if (values := self.read(row, row.text("currency"))) is not None:
                yield row.place, values

    def rows(self) -> Iterator[Row]:
        """The rows as text, for a caller that needs other rows before it can `read` one."""
        if not (found := self._table()):
            return
        grid, layout = found
        rules = Rules(layout)

        def mapped(errors: Notes, remarks: Notes) -> Iterator[Row]:
            for place, texts in table.rows(grid, layout, errors, remarks):
                yield from rules.apply(place, texts, errors, remarks)

        self.present = set(layout.found)
        self._cells = Cells(self.mapping.formats, layout.header.delimiter, self._zones(*found))
        for row in mapped(Notes(), Notes()):
            currency = row.text("currency").upper()
            for name, cell in row.cells.items():
                self._cells.learn(self.columns[name], cell, currency)
        yield from mapped(self.errors, self.remarks)

    def read(self, row: Row, currency: str) -> dict[str, Any] | None:
        values = {}
        for name, cell in row.cells.items():
            column = self.columns[name]
            if column.field in _IDENTIFIERS and _ROUNDED.fullmatch(cell.text):
                why = f"{name}: a spreadsheet may have rounded {cell.text[:40]}"
                self.remarks.add(row.place, why)
            try:
                value = self._cells.read(column, cell, currency.upper())
                values[name] = (
                    self._whole(value, name, row) if column.holds == Holds.COUNT else value
                )
            except ValueError as error:
                self.errors.add(row.place, f"{name}: {error}{row.subject}")
        return values if len(values) == len(row.cells) else None

    def _whole(self, number: Decimal, name: str, row: Row) -> int:
        if number != int(number):
            if not self.mapping.formats.round_down:
                raise ValueError(f"{row.text(name)[:40]!r} is not a whole number")
            why = f"{name}: {number} is rounded down{row.subject}"
            self.remarks.add(row.place, why, kind="rounded")
        return int(number)

    def _grids(self) -> Sequence[Grid]:
        self.file.seek(0)
        if self.file.read(4) in _WORKBOOKS:
            # Loading openpyxl takes time and memory that other files do not need.
            from sweepconsole.transfer.sheets import workbooks  # noqa: PLC0415

            return workbooks.worksheets(self.file, self.name)
        given = self.mapping.formats.encoding
        encoding = given or text.encoding_of(self.file)
        if encoding == text.WINDOWS and not given:
            why = "it does not look like UTF-8, so it was read as Windows-1252. See --encoding"
            self.remarks.add(self.name, why)
        return [Csv(self.file, self.name, encoding, is_guess=not given)]

    def _table(self) -> tuple[Grid, Layout] | None:
        """The one sheet with the mapping's columns. None if the file is empty, or has errors."""
        names, grids = Names(list(self.columns.values()), self.mapping), self._grids()
        headed = [(grid, header) for grid in grids if (header := names.best(grid.headers()))]
        if not headed:
            if any(
                "".join(row).strip() for grid in grids for _, row in grid.rows(Header(0, [], ","))
            ):
                why = (
                    f"no header is in its first lines. One has up to {LONGEST_HEADER:,} characters"
                )
                raise Problem(f"{self.name}: {why}")
            return None
        fitting = [each for each in headed if names.is_header(each[1].cells)]
        if len(fitting) > 1:
            sheets = few([grid.name for grid, _ in fitting])
            raise Problem(f"{self.name}: several sheets have these columns: {sheets}. Keep one")
        grid, header = (fitting or headed)[0]
        layout, place = Layout(names, header), f"{grid.name}:{header.line}"
        messages = list(layout.errors())
        if header.cells[0].startswith("{"):
            messages = ["this looks like JSON Lines, which needs no --type or --mapping"]
        for message in messages:
            self.errors.add(place, message)
        extra = few([repr(each[:80]) for each in layout.extra.values()])
        if layout.locations:
            self.remarks.add(place, f"these columns are counted as locations: {extra}")
        elif extra and self.mapping.by_name:
            self.remarks.add(place, f"these columns were left out: {extra}")
        return None if messages else (grid, layout)

    def _zones(self, grid: Grid, layout: Layout) -> dict[str, tzinfo | None]:
        """The zone that each header of a time names, and under "", the one for all other times."""
        given = self.mapping.formats.time_zone
        zones: dict[str, tzinfo | None] = {"": ZoneInfo(given) if given else None}
        taken = [each for rule in self.mapping.rules for each in rule.take.items()]
        for name, origin in (*layout.found.items(), *taken):
            positions = [place for each in origin.column for place in layout.positions[each]]
            for position in positions if self.columns[name].holds == Holds.TIME else ():
                header = layout.header.cells[position]
                try:
                    zones[header] = zone_in(header)
                except ValueError as error:
                    if not given:
                        raise Problem(f"{grid.name}:{layout.header.line}: {error}") from None
        return zones
