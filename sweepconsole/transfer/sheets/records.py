"""Build records of one type from a sheet's rows, as JSON Lines would give them."""

from typing import IO, Any

from sweepconsole.transfer.json_lines import Exported, Objects
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.transfer.sheets.columns import LINES, readable
from sweepconsole.transfer.sheets.grouping import Record, grouped
from sweepconsole.transfer.sheets.sheet import Sheet
from sweeps.formats.base import Notes


def objects(file: IO[bytes], name: str, mapping: Mapping, errors: Notes, remarks: Notes) -> Objects:
    """A stock record may have a `location`, for `locations.Counts` to take."""
    sheet = Sheet(file, name, mapping, readable(mapping.type), errors, remarks)
    for place, data in _with_lines(sheet) if mapping.type in LINES else sheet:
        if (named := data.get("type", mapping.type)).lower() != mapping.type:
            why = f"type: is {named[:40]!r}, not {mapping.type!r}. To leave it out, --ignore type"
            errors.add(place, why)
        else:
            record = _blanks(sheet) | data | {"type": mapping.type}
            is_exported = {"obligation", "metadata", "payments"} <= sheet.present
            yield place, Exported(record) if is_exported else record


def _with_lines(sheet: Sheet) -> Objects:
    for group in grouped(sheet.rows()):
        before = sheet.errors.count
        record = Record(sheet, group)
        if sheet.errors.count == before:
            yield record.place, record.data


def _blanks(sheet: Sheet) -> dict[str, Any]:
    """The required fields for which an empty cell is a value."""
    columns = map(sheet.columns.__getitem__, sheet.present)
    return {each.field: "" for each in columns if each.may_be_empty and not each.part}
