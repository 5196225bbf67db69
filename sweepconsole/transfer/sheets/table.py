"""Read the rows below a header. A row that may not be data gets an error or a remark."""

import re
from collections.abc import Iterator

from sweepconsole.transfer.sheets.grids import Grid, Header
from sweepconsole.transfer.sheets.headers import Layout, plain
from sweeps.formats.base import Notes

_TOTALS = re.compile(r"\s*(?:grand |sub)?(?:totals?|sum):?\s*", re.IGNORECASE)


def rows(
    grid: Grid, layout: Layout, errors: Notes, remarks: Notes
) -> Iterator[tuple[str, list[str]]]:
    """Each row's place and cells, without empty rows and repeats of the header."""
    header, last, uneven = layout.header, None, False
    width = len(header.cells)
    named = 1 + max(place for place, cell in enumerate(header.cells) if cell.strip())
    for number, row in grid.rows(header):
        place = f"{grid.name}:{number}"
        if not "".join(row).replace("\x1a", "").strip():
            continue
        if layout.names.is_header(row):
            if [*map(plain, row[: width + 1])] != [*map(plain, header.cells)]:
                errors.add(place, "another header begins here. Give each table its own file")
                return
        elif "".join(row[named:]).strip():
            errors.add(place, _too_many_cells(len(row), named, header))
        else:
            if len(row) != width and header.delimiter and not uneven:
                uneven = True
                remarks.add(place, f"it is the first with {len(row)} cells, not {width}")
            if header.delimiter and _cell_contains_rows(row[:width], header.delimiter):
                remarks.add(place, "a quoted cell here seems to hold the rows after it")
            last = place, row[:width] + [""] * (width - len(row))
            yield last
    if last and _TOTALS.fullmatch(name := next(cell for cell in last[1] if cell.strip())):
        errors.add(last[0], f"{name!r} looks like a row of totals. Delete it, or move it up")


def _too_many_cells(count: int, named: int, header: Header) -> str:
    quoting = f", and put quotes around a value with {header.delimiter!r} in it"
    return (
        f"it has {count} cells, and the header {named}. Give each column a header"
        f"{quoting if header.delimiter else ''}"
    )


def _cell_contains_rows(row: list[str], delimiter: str) -> bool:
    further = (line for cell in row if cell for line in cell.splitlines()[1:])
    return any(0 < line.count(delimiter) == len(row) - 1 for line in further)
