"""Read and write JSON Lines."""

import json
from collections.abc import Iterator
from typing import IO, Any

from sweepconsole.transfer import OVERSIZE, text
from sweeps.formats.base import Notes
from sweeps.formats.parsing import parse_json

LONGEST_LINE = 4_000_000

Objects = Iterator[tuple[str, dict[str, Any]]]  # Each with its place, as `file:line`.


def objects(file: IO[bytes], name: str, errors: Notes) -> Objects:
    """Yield each line's JSON object. Add invalid lines to `errors`."""
    encoding, first = text.encoding_of(file, text.UNICODE), True
    lines = text.lines(file, name, encoding, LONGEST_LINE, exempt=f'{{"{OVERSIZE}":true')
    for number, line in enumerate(lines, 1):
        if not (line := line.strip().strip("\x1a").strip()):
            continue
        place = f"{name}:{number}"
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


def as_line(record: dict[str, Any]) -> str:
    """A line that `objects` reads back, however long it is."""
    line = json.dumps(record, separators=(",", ":"))
    if len(line) < LONGEST_LINE:
        return line
    return json.dumps({OVERSIZE: True} | record, separators=(",", ":"))


def _parse(line: str) -> dict[str, Any]:
    if not isinstance(data := parse_json(line), dict):
        raise ValueError("each line must be a JSON object")
    return data
