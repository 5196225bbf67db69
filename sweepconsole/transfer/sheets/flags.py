"""The flags of `import_records` that are about CSV."""

import io
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import Any

from sweepconsole.transfer import TYPES
from sweepconsole.transfer.sheets import dates, numbers
from sweepconsole.transfer.sheets.columns import readable
from sweepconsole.transfer.sheets.reader import Options
from sweeps.management.base import bad_usage
from sweeps.text.wording import unknown


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("CSV").add_argument
    add("--type", action="append", help=f"For all files, or for each: {', '.join(TYPES)}.")
    add("--column", action="append", metavar="FIELD=HEADER", help="The column that has a field.")
    add("--ignore", action="append", metavar="HEADER", help="A column to leave out.")
    add("--dates", choices=dates.ORDERS, help="How to read 03/04/2026.")
    add("--decimal", choices=numbers.MARKS, help="The decimal mark, which decides what 1,234 is.")
    add("--encoding", help="If it is not UTF-8, UTF-16 or Windows-1252.")


def options(count: int, given: dict[str, Any]) -> Sequence[Options | None]:
    """How to read each of `count` files: None for JSON Lines."""
    if not (types := given["type"]):
        for flag in ("column", "ignore", "dates", "decimal", "encoding"):
            if given[flag]:
                raise bad_usage(f"--{flag} is for CSV, which needs --type.")
        return [None] * count
    types = [name.strip().lower() for each in types for name in each.split(",")]
    for name in types:
        if name not in TYPES:
            raise bad_usage(f"--type: {unknown('type to import', name, TYPES)}")
    if len(types) not in (1, count):
        raise bad_usage("--type: name one type for all the files, or one for each.")
    try:
        io.TextIOWrapper(io.BytesIO(), given["encoding"] or "utf-8")
    except LookupError:
        raise bad_usage(f"--encoding: {given['encoding']!r} is unknown. Try cp1250.") from None
    known = {column.name for name in types for column in readable(name)}
    renamed = dict(_renaming(each, known) for each in given["column"] or ())
    how = renamed, given["ignore"] or (), given["decimal"], given["dates"], given["encoding"]
    return [Options(name, *how) for name in types * (count // len(types))]


def _renaming(text: str, known: set[str]) -> tuple[str, str]:
    name, _, header = (part.strip() for part in text.partition("="))
    if not header:
        raise bad_usage(f"--column: write {text!r} as FIELD=HEADER, such as 'ref=Order number'.")
    if name not in known:
        raise bad_usage(f"--column: {unknown('field', name, known)}")
    return name, header
