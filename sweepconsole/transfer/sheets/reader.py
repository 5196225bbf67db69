"""Read a CSV file as records of one type."""

import io
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from sweepconsole.transfer import reading
from sweepconsole.transfer.sheets import decoding
from sweepconsole.transfer.sheets.cells import Cells
from sweepconsole.transfer.sheets.columns import LINES, Column, readable
from sweepconsole.transfer.sheets.grouping import Record, Row, grouped, value
from sweepconsole.transfer.sheets.headers import Names
from sweepconsole.transfer.sheets.table import Table
from sweeps.formats.base import Notes
from sweeps.problems import Problem

Objects = Iterator[tuple[str, dict[str, Any]]]

_IDENTIFIERS = ("ref", "sku", "code", "key", "provider_ref")
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+")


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
    # Copy the input, because it is read several times and may be a pipe.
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
        if (table := self._table()) is None:
            return
        cells = Cells(self.options.decimal, self.options.dates, table.header.delimiter)
        for _, given in table.rows(Notes(), Notes()):
            currency = value(given, "currency").upper()
            for column, cell in given.items():
                cells.learn(column, cell, currency)
        rows = table.rows(self.errors, self.remarks)
        for group in grouped(rows) if self.options.type_name in LINES else ([row] for row in rows):
            before = self.errors.count
            record = self._record(group, cells)
            if self.errors.count == before:
                yield group[0][0], record

    def _table(self) -> Table | None:
        options = self.options
        names = Names(readable(options.type_name), options.renamed, options.ignored)
        if (header := names.find(self.text)) is None:
            return None
        place, messages = f"{self.label}:{header.line}", list(names.errors_in(header))
        if header.cells[0].startswith("{"):
            messages = ["this looks like JSON Lines, which needs no --type"]
        for message in messages:
            self.errors.add(place, message)
        if extra := names.extra(header):
            self.remarks.add(place, f"these columns were left out: {', '.join(map(repr, extra))}")
        return None if messages else Table(self.text, self.label, header, names)

    def _record(self, rows: list[Row], cells: Cells) -> dict[str, Any]:
        record, type_name = Record(self.errors), self.options.type_name
        currency = next(filter(None, (value(given, "currency") for _, given in rows)), "").upper()
        for place, given in rows:
            parts: dict[str, dict[str, Any]] = defaultdict(dict)
            for column, cell in given.items():
                if (read := self._read(place, column, cell, currency, cells)) is not None:
                    parts[column.part][column.field] = read
            record.add(place, parts.pop("", {}), dict(parts))
        if (named := record.own.get("type", type_name)).lower() != type_name:
            message = f"type: is {named[:40]!r}, not {type_name!r}. To leave it out, --ignore type"
            self.errors.add(rows[0][0], message)
        empty = {each.field: "" for each in rows[0][1] if each.may_be_empty and not each.part}
        return empty | record.own | record.parts | {"type": type_name}

    def _read(self, place: str, column: Column, cell: str, currency: str, cells: Cells) -> Any:
        if column.field in _IDENTIFIERS and _ROUNDED.fullmatch(cell):
            self.remarks.add(place, f"{column.name}: a spreadsheet may have rounded {cell}")
        try:
            return cells.read(column, cell, currency)
        except ValueError as error:
            self.errors.add(place, f"{column.name}: {error}")
            return None
