"""Write records of one type as CSV that is safe to open, and imports back unchanged."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from sweepconsole.transfer.sheets.cells import SEPARATORS
from sweepconsole.transfer.sheets.columns import LINES, Column, Holds, columns
from sweeps.formats import formulas


def lines(type_name: str, records: Iterable[dict[str, Any]]) -> Iterator[str]:
    layout = columns(type_name)
    yield _line(column.name for column in layout)
    for record in records:
        for number, part in enumerate(record.get(LINES.get(type_name, "")) or [{}]):
            yield _line(
                # JSON can be long, so only a record's first row has it.
                ""
                if number and column.holds == Holds.JSON
                else _cell(column, (part if column.part else record).get(column.field))
                for column in layout
            )


def _cell(column: Column, value: Any) -> str:
    if value is None or value in ([], {}):
        return ""
    if isinstance(value, int):
        return json.dumps(value)
    if column.holds == Holds.NAMES and _can_be_listed(value):
        value = ", ".join(value)
    return formulas.defuse(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _can_be_listed(names: list[str]) -> bool:
    return not any(SEPARATORS.search(name) or name.startswith("[") for name in names)


def _line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()
