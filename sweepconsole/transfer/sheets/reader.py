"""Read a CSV file as records of one type."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any

from sweepconsole.transfer import reading
from sweepconsole.transfer.sheets import decoding
from sweepconsole.transfer.sheets.cells import Cells
from sweepconsole.transfer.sheets.columns import LINES, Column, readable
from sweepconsole.transfer.sheets.grouping import Row, grouped
from sweepconsole.transfer.sheets.headers import Header, Names
from sweeps.problems import Problem
from sweeps.records.formats import Notes

Objects = Iterator[tuple[str, dict[str, Any]]]

_IDENTIFIERS = ("ref", "sku", "code", "key", "provider_ref")
_ROUNDED = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")


@dataclass(frozen=True)
class Options:
    type_name: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None


def objects(name: str, options: Options, errors: Notes, remarks: Notes) -> Objects:
    """Each record's place and object, as `reading.objects` gives them for JSON Lines."""
    label = reading.label(name)
    # A copy, since it is read more than once and may be a pipe.
    with tempfile.TemporaryFile() as copy:
        with reading.opened(name) as raw:
            shutil.copyfileobj(raw, copy)
        copy.seek(0)
        encoding = options.encoding or decoding.encoding_of(copy, label)
        if encoding == decoding.WINDOWS and not options.encoding:
            remarks.add(label, "it is not UTF-8, so it was read as Windows-1252. See --encoding")
        text = io.TextIOWrapper(copy, encoding, newline="")
        try:
            yield from Sheet(text, label, options, errors, remarks).objects()
        except UnicodeError:
            raise Problem(
                f"{label} is not {encoding}. Name its encoding with --encoding."
            ) from None


@dataclass
class Sheet:
    text: IO[str]
    label: str
    options: Options
    errors: Notes
    remarks: Notes

    def objects(self) -> Objects:
        type_name = self.options.type_name
        if (found := self._header()) is None:
            return
        header, columns = found
        cells = Cells(self.options.decimal, self.options.dates, header.delimiter)
        for _, given in self._cells(header, columns, Notes()):
            for column, cell in given.items():
                cells.learn(column, cell, _currency(given))
        read = (self._row(*each, cells) for each in self._cells(header, columns, self.errors))
        rows = filter(None, read)
        if type_name in LINES:
            records = grouped(rows, self.errors)
        else:
            records = ((row.place, row.own) for row in rows)
        empty = {
            column.field: "" for _, column in columns if column.may_be_empty and not column.part
        }
        for place, record in records:
            if str(record.setdefault("type", type_name)).lower() != type_name:
                self.errors.add(place, f"type: is {record['type'][:40]!r}, not {type_name!r}")
            else:
                yield place, empty | record

    def _header(self) -> tuple[Header, list[tuple[int, Column]]] | None:
        options = self.options
        names = Names(readable(options.type_name), options.renamed, options.ignored)
        if (header := names.find(self.text)) is None:
            return None
        place, faults = f"{self.label}:{header.line}", list(names.faults(header))
        if header.cells[0].startswith("{"):
            faults = ["this looks like JSON Lines, which needs no --type"]
        for fault in faults:
            self.errors.add(place, fault)
        if extra := names.extra(header):
            self.remarks.add(place, f"these columns were left out: {', '.join(map(repr, extra))}")
        return None if faults else (header, names.match(header))

    def _cells(
        self, header: Header, columns: list[tuple[int, Column]], errors: Notes
    ) -> Iterator[tuple[str, dict[Column, str]]]:
        """Each row's place and cells, without empty rows and repeats of the header."""
        self.text.seek(0)
        csv.field_size_limit(reading.LONGEST_LINE)
        lines = (line.removeprefix("\ufeff") for line in islice(self.text, header.line, None))
        table = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        place, width = f"{self.label}:{header.line + 1}", len(header.cells)
        try:
            for row in table:
                if "".join(row[width:]).strip():
                    errors.add(place, _too_wide(header, len(row)))
                elif row != header.cells and "".join(row).strip().strip("\x1a"):
                    row += [""] * (width - len(row))
                    yield place, {column: row[index] for index, column in columns}
                place = f"{self.label}:{header.line + table.line_num + 1}"
        except csv.Error as error:
            errors.add(place, f"a quote is not closed, or not doubled inside its cell ({error})")

    def _row(self, place: str, given: dict[Column, str], cells: Cells) -> Row | None:
        row, before = Row(place), self.errors.count
        for column, cell in given.items():
            try:
                value = cells.read(column, cell, _currency(given))
            except ValueError as error:
                self.errors.add(place, f"{column.name}: {error}")
                continue
            if column.field in _IDENTIFIERS and _ROUNDED.fullmatch(cell):
                self.remarks.add(place, f"{column.name}: a spreadsheet may have rounded {cell}")
            if value is not None:
                values = row.parts.setdefault(column.part, {}) if column.part else row.own
                values[column.field] = value
        return row if self.errors.count == before else None


def _currency(given: dict[Column, str]) -> str:
    return (
        next((cell for each, cell in given.items() if each.name == "currency"), "").strip().upper()
    )


def _too_wide(header: Header, count: int) -> str:
    return (
        f"it has {count} cells, and the header {len(header.cells)}. "
        f"A value with {header.delimiter!r} in it needs quotes around it"
    )
