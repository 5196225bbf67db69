"""Describe how an imported record differs from the stored one, in the fields that the file gave."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sweeps.formats.shapes import Shape


def differences(given: Shape, stored: Shape, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the path of each field that differs, and a description of the difference."""
    for name, value in given:
        if name in given.model_fields_set:
            yield from _compare(value, getattr(stored, name), prefix + name)


def _compare(given: Any, stored: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(given, list) and any(isinstance(each, Shape) for each in (*given, *stored)):
        yield from _compare_children(given, stored, path)
    elif isinstance(given, Shape) and isinstance(stored, Shape):
        yield from differences(given, stored, f"{path}.")
    elif isinstance(given, list):
        if sorted(given) != sorted(stored):
            yield path, "differs from what is stored"  # Never print voucher codes.
    elif given != stored:
        yield path, f"is {_shown(given)} here, and stays {_shown(stored)}"


def _compare_children(given: list[Any], stored: list[Any], path: str) -> Iterator[tuple[str, str]]:
    if all(hasattr(each, "ref") for each in (*given, *stored)):
        # Children with a ref may come in any order, and a file may list only the new ones.
        by_ref = {each.ref: each for each in stored}
        stored = [by_ref[each.ref] for each in given if each.ref in by_ref]
    elif all(hasattr(each, "sku") for each in (*given, *stored)):
        places = {each.sku: index for index, each in enumerate(given)}
        if len(places) == len(given):  # Lines may come in any order too.
            stored = sorted(stored, key=lambda each: places.get(each.sku, len(given)))
    if len(given) != len(stored):
        yield path, f"has {len(given)} here, and keeps its {len(stored)}"
        return
    for index, (new, old) in enumerate(zip(given, stored, strict=True)):
        yield from differences(new, old, f"{path}[{index}].")


def _shown(value: Any) -> str:
    if value is None:
        return "empty"
    text = value.isoformat() if isinstance(value, datetime) else str(value)
    return repr(text[:60])
