"""Validate an import's input and group it by type, before anything is written.

Records are spooled to disk by type, so memory use is bounded and they may come in any order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sweepconsole.transfer import IMPORTABLE, READ_ONLY, TYPES, WORKSPACE
from sweepconsole.transfer.json_lines import Exported
from sweepconsole.transfer.spool import Groups, Spool
from sweepconsole.transfer.workspaces import Slug, WorkspaceRecord, Workspaces
from sweeps.formats.base import Entry, Importable, Notes
from sweeps.formats.parsing import field_errors
from sweeps.text.wording import unknown

_SLUG = TypeAdapter(Slug)


@dataclass(frozen=True)
class Input:
    workspaces: Workspaces
    entries: dict[str, Spool[tuple[str, Entry[Any]]]]  # By type, each with its workspace's slug.

    def __len__(self) -> int:
        return sum(map(len, self.entries.values()))


def validate(
    objects: Iterable[tuple[str, dict[str, Any]]],
    default_workspace: str | None,
    errors: Notes,
    zone: tzinfo | None = None,
) -> Input:
    """`zone` is that of times without an offset. By default it is each workspace's own."""
    workspaces, repeats = Workspaces(), _Repeats()
    unchecked: dict[str, Spool[tuple[str, str, dict[str, Any]]]] = defaultdict(Spool)
    for place, data in objects:
        try:
            name = _type_of(data.pop("type", None))
            if name == WORKSPACE:
                entry = Entry(place, WorkspaceRecord.model_validate(data))
                if repeats.is_first((name, entry.record.slug), entry, is_count=False):
                    workspaces.declare(entry)
            else:
                slug = _slug_of(data.pop("workspace", None), default_workspace)
                workspaces.mention(slug, place)
                unchecked[name].append((slug, place, data))
        except ValueError as error:
            _report(error, place, errors)

    # Only now is each workspace's zone known, and times without an offset need it.
    entries: dict[str, Spool[tuple[str, Entry[Any]]]] = {}
    for name in filter(unchecked.__contains__, IMPORTABLE):
        type_, entries[name] = IMPORTABLE[name], Spool()
        for slug, place, data in unchecked[name]:
            try:
                record = _record(type_, data, zone or workspaces.zone(slug))
                key, checked = (name, slug, type_.identity(record)), Entry(place, record)
                if repeats.is_first(key, checked, is_count=type_.is_count(record)):
                    entries[name].append((slug, checked))
            except ValueError as error:
                _report(error, place, errors)
    return Input(workspaces, entries)


class _Repeats:
    """A file may have a record twice only if it makes no difference which of them counts."""

    def __init__(self) -> None:
        self._seen: Groups[Entry[Any]] = Groups()

    def is_first(self, key: tuple[Any, ...], entry: Entry[Any], *, is_count: bool) -> bool:
        """False for a harmless repeat. Raises a `ValueError` for any other."""
        in_file = entry.place.rpartition(":")[0], key
        if (first := self._seen.first(in_file)) is None:
            self._seen.add(in_file, entry)
        if first is None or first.place == entry.place:  # A file may be named twice.
            return True
        name = key[-1][0] if isinstance(key[-1], tuple) else key[-1]
        what = f"{key[0]} {name!r} is also at {first.place}"
        if is_count:
            raise ValueError(
                f"{what}. Keep one, or add up locations in CSV with --column location=HEADER"
            )
        if first.record.model_dump() != entry.record.model_dump():
            raise ValueError(f"{what}, with other values. Keep one of them")
        return False


def _record(type_: Importable[Any, Any], data: dict[str, Any], zone: tzinfo) -> Any:
    if not isinstance(data, Exported) and (excess := next(type_.excess(data), None)):
        raise ValueError(excess)
    return type_.shape.model_validate(data, context={"zone": zone})


def _type_of(given: object) -> str:
    if given is None:
        raise ValueError("type: is required")
    name = str(given).strip().lower()
    if name in READ_ONLY:
        raise ValueError(f"type: {name} records can be exported, but not imported")
    if name not in TYPES:
        raise ValueError(f"type: {unknown('type', name, TYPES)}")
    return name


def _slug_of(given: object, default: str | None) -> str:
    if given is None and default is None:
        raise ValueError("workspace: is required. Name one here, or pass --workspace")
    try:
        return _SLUG.validate_python(default if given is None else given)
    except ValidationError as error:
        raise ValueError(f"workspace: {next(_messages(error))}") from None


def _report(error: ValueError, place: str, errors: Notes) -> None:
    for message in _messages(error) if isinstance(error, ValidationError) else [str(error)]:
        errors.add(place, message)


def _messages(error: ValidationError) -> Iterator[str]:
    for path, message in field_errors(error):
        yield f"{path}: {message}" if path else message
