"""Read JSON Lines one line at a time, in any encoding that editors and shells commonly save."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from sweeps.formats.base import Notes
from sweeps.formats.parsing import parse_json
from sweeps.problems import Problem

LONGEST_LINE = 4_000_000

# Byte order marks. Longest first, because UTF-32's begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
    b"{\0": "utf-16-le",
    b"\0{": "utf-16-be",
}


def label(name: str) -> str:
    return "standard input" if name == "-" else name


@contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as raw:
            yield raw
    except OSError as error:
        raise Problem(f"Cannot read {name}: {error.strerror}.") from error


def marked_encoding(start: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)


def objects(name: str, errors: Notes) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each line's place (`file:line`) and JSON object. Add invalid lines to `errors`."""
    first = True
    for number, line in _lines(name):
        place = f"{label(name)}:{number}"
        if first and (line == "{" or line[0] != "{"):
            message = "this is not JSON Lines, which has one whole JSON object on each line"
            hint = ". Convert it with: jq -c '.[]'" if line[0] == "[" else ". CSV needs --type"
            errors.add(place, message + hint)
            return
        first = False
        try:
            yield place, _parse(line)
        except ValueError as error:
            errors.add(place, str(error))


def _lines(name: str) -> Iterator[tuple[int, str]]:
    try:
        with opened(name) as raw:
            text = _decoded(raw)
            for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise Problem(f"{name}:{number}: the line is over {LONGEST_LINE:,} characters.")
                # Files that were joined with `cat` have a byte order mark in the middle.
                if line := line.strip().strip("\ufeff\x1a").strip():
                    yield number, line
            text.detach()
    except UnicodeError as error:
        raise Problem(f"Cannot read {name}: its text is damaged ({error}).") from error


def _decoded(raw: IO[bytes]) -> io.TextIOWrapper:
    buffered = raw if isinstance(raw, io.BufferedReader) else io.BufferedReader(raw)  # type: ignore[type-var]
    encoding = marked_encoding(buffered.peek(4)) or "utf-8"
    # A byte that is not UTF-8 is kept, so that the error can name its line.
    return io.TextIOWrapper(buffered, encoding, errors="surrogateescape")


def _parse(line: str) -> dict[str, Any]:
    if not isinstance(data := parse_json(line), dict):
        raise ValueError("each line must be a JSON object")
    return data
