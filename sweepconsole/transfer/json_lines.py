"""Read JSON Lines."""

import json
from collections.abc import Iterator
from typing import IO, Any

from sweepconsole.transfer import text
from sweeps.formats.base import Notes
from sweeps.formats.parsing import parse_json

LONGEST_LINE = 4_000_000
LONGEST_EXPORTED = 10_000_000  # An escape, which takes six characters, counts as one.
LONGEST_ESCAPED = 50_000_000

Objects = Iterator[tuple[str, dict[str, Any]]]  # Each with its place, as `file:line`.


class Exported(dict[str, Any]):
    """An order as an export writes it. It was stored, so it may be past the limits for new ones."""


def objects(file: IO[bytes], name: str, errors: Notes, *, confined: bool = False) -> Objects:
    """Yield each line's JSON object. Add invalid lines to `errors`."""
    file.seek(0)
    encoding, first = json.detect_encoding(file.read(4)), True
    lines = text.lines(file, name, encoding, LONGEST_LINE if confined else LONGEST_ESCAPED)
    for number, line in enumerate(lines, 1):
        place = f"{name}:{number}"
        if len(line) > LONGEST_LINE and not _fits_an_export(line):
            raise text.too_long(place, LONGEST_LINE)
        if not (line := line.strip().strip("\x1a").strip()):
            continue
        if first and (line == "{" or line[0] != "{"):
            message = "this is not JSON Lines, which has one whole JSON object on each line"
            hint = "Convert it with: jq -c '.[]'" if line[0] == "[" else "CSV needs --type"
            errors.add(place, f"{message}. {hint}")
            return
        first = False
        try:
            yield place, _parse(line)
        except ValueError as error:
            errors.add(place, str(error))


def _fits_an_export(line: str) -> bool:
    return line.startswith('{"type":"') and len(line) - 5 * line.count("\\u") <= LONGEST_EXPORTED


def _parse(line: str) -> dict[str, Any]:
    if not isinstance(data := parse_json(line), dict):
        raise ValueError("each line must be a JSON object")
    return Exported(data) if _is_exported(data) else data


def _is_exported(record: dict[str, Any]) -> bool:
    """The exports of every version end an order with these fields, even if they are empty."""
    lines = record.get("lines")
    return (
        "metadata" in record
        and list(record)[-2:] == ["lines", "payments"]
        and isinstance(lines, list)
        and all(
            isinstance(each, dict) and each.keys() & {"obligation", "unstocked"} for each in lines
        )
    )
