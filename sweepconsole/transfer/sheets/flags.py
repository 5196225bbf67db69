"""The flags that say how to read a sheet. They adjust a mapping, or stand in for one."""

from argparse import ArgumentParser
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic import ValidationError

from sweepconsole.transfer import TYPES, mappings
from sweepconsole.transfer.mappings import Formats, Mapping, Origin
from sweepconsole.transfer.sheets import dates, numbers
from sweepconsole.transfer.sheets.columns import readable
from sweeps.formats.parsing import field_errors
from sweeps.management.base import bad_usage
from sweeps.problems import Problem
from sweeps.text.wording import unknown


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("CSV and .xlsx")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    importable = [name for name, each in mappings.built_in().items() if each.type in TYPES]
    either("--type", action="append", help=f"For all files, or for each: {', '.join(TYPES)}.")
    either(
        "--mapping",
        action="append",
        metavar="NAME",
        help=f"For all files, or for each: {', '.join(importable)}, or a TOML file.",
    )
    add("--column", action="append", metavar="FIELD=HEADER", help="The column that has a field.")
    add("--ignore", action="append", metavar="HEADER", help="A column to leave out.")
    add_formats(add)


def add_formats(add: Callable[..., object]) -> None:
    add("--dates", choices=dates.ORDERS, help="How to read 03/04/2026.")
    add("--decimal", choices=numbers.MARKS, help="The decimal mark, which decides what 1,234 is.")
    add("--encoding", help="If it is not UTF-8, UTF-16 or Windows-1252.")


def mappings_for(count: int, given: dict[str, Any]) -> Sequence[Mapping | None]:
    """How to read each of `count` files: None for JSON Lines."""
    formats = formats_in(given)
    types = [name.strip().lower() for each in given["type"] or () for name in each.split(",")]
    chosen = [Mapping(type=name, by_name=True) for name in types]
    if not (chosen := chosen or list(map(loaded, given["mapping"] or ()))):
        for flag in ("column", "ignore", "dates", "decimal", "encoding"):
            if given[flag]:
                raise bad_usage(f"--{flag} is for CSV, which needs --type or --mapping.")
        return [None] * count
    flag = "type" if types else "mapping"
    for each in chosen:
        if each.type == mappings.PROVIDER_PAYMENT:
            raise bad_usage("A provider's payments have no orders to import. Use reconcile.")
        if each.type not in TYPES:
            raise bad_usage(f"--{flag}: {unknown('type to import', each.type, TYPES)}")
    if len(chosen) not in (1, count):
        raise bad_usage(f"--{flag}: name one {flag} for all the files, or one for each.")
    fields = {each.type: [column.name for column in readable(each.type)] for each in chosen}
    known = {name for names in fields.values() for name in names}
    renamed = dict(_renaming(each, known) for each in given["column"] or ())

    def adjusted(mapping: Mapping) -> Mapping:
        own = {name: origin for name, origin in renamed.items() if name in fields[mapping.type]}
        changes = {
            "columns": mapping.columns | own,
            "ignore": [*mapping.ignore, *(given["ignore"] or ())],
            "formats": mapping.formats.model_copy(update=formats),
        }
        return mapping.model_copy(update=changes)

    return list(map(adjusted, chosen)) * (count // len(chosen))


def loaded(name: str) -> Mapping:
    try:
        return mappings.load(name)
    except Problem as problem:
        raise bad_usage(f"--mapping: {problem}") from None


def formats_in(given: dict[str, Any]) -> dict[str, str]:
    formats = {name: given[name] for name in Formats.model_fields if given.get(name)}
    try:
        Formats.model_validate(formats)
    except ValidationError as error:
        name, message = next(field_errors(error))
        raise bad_usage(f"--{name.replace('_', '-')}: {message}") from None
    return formats


def _renaming(text: str, known: Collection[str]) -> tuple[str, Origin]:
    name, _, header = (part.strip() for part in text.partition("="))
    if not header:
        raise bad_usage(f"--column: write {text!r} as FIELD=HEADER, such as 'ref=Order number'.")
    if name not in known:
        raise bad_usage(f"--column: {unknown('field', name, known)}")
    return name, Origin.model_construct(column=[header])  # A flag has no limit on its length.
