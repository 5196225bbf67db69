"""Validate an import's input and group it by type, before anything is written.

Records are spooled to disk by type, so memory use is bounded and they may come in any order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sweepconsole.transfer import IMPORTABLE, READ_ONLY, TYPES, WORKSPACE
from sweepconsole.transfer.spool import Spool
from sweepconsole.transfer.workspaces import Slug, WorkspaceRecord, Workspaces
from sweeps.formats.base import Entry, Notes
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
    objects: Iterable[tuple[str, dict[str, Any]]], default_workspace: str | None, errors: Notes
) -> Input:
    workspaces = Workspaces()
    unchecked: dict[str, Spool[tuple[str, str, dict[str, Any]]]] = defaultdict(Spool)
    for place, data in objects:
        try:
            name = _type_of(data.pop("type", None))
            if name == WORKSPACE:
                workspaces.declare(Entry(place, WorkspaceRecord.model_validate(data)))
            else:
                slug = _slug_of(data.pop("workspace", None), default_workspace)
                workspaces.mention(slug, place)
                unchecked[name].append((slug, place, data))
        except ValueError as error:
            _report(error, place, errors)

    # Only now is each workspace's zone known, and times without an offset need it.
    entries: dict[str, Spool[tuple[str, Entry[Any]]]] = {}
    for name in filter(unchecked.__contains__, IMPORTABLE):
        entries[name] = Spool()
        for slug, place, data in unchecked[name]:
            try:
                context = {"zone": workspaces.zone(slug)}
                record = IMPORTABLE[name].shape.model_validate(data, context=context)
            except ValueError as error:
                _report(error, place, errors)
            else:
                entries[name].append((slug, Entry(place, record)))
    return Input(workspaces, entries)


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
