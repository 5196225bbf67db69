"""Import files, for the command or any other caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO
from zoneinfo import ZoneInfo

from sweepconsole.transfer import TYPES, WORKSPACE, json_lines
from sweepconsole.transfer.importer import Importer
from sweepconsole.transfer.json_lines import Objects
from sweepconsole.transfer.locations import Counts
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.transfer.sheets import records
from sweepconsole.transfer.validation import validate
from sweeps.formats.base import MOST_LISTED, Notes, Outcome
from sweeps.problems import Problem
from sweeps.text.wording import unknown

READING, IMPORTING = "Reading", "Importing"

# Given the step, how many records are done, and how many there are if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Source:
    file: IO[bytes]  # Seekable. It is left open.
    name: str
    mapping: Mapping | None = None  # None for JSON Lines.


@dataclass(frozen=True, kw_only=True)
class Import:
    workspace: str | None = None  # The slug for records that name none.
    confined: bool = False  # Other workspaces are an error, and an export has the usual limits.
    update: bool = False
    observe: bool = False
    dry_run: bool = False
    time_zone: str | None = None  # For times whose file and mapping give none.
    by: str = ""
    most_listed: int = MOST_LISTED
    progress: Progress = lambda step, done, total: None
    before_commit: Callable[[Outcome], None] = lambda outcome: None

    def run(self, sources: Sequence[Source]) -> Outcome:
        """All or nothing: if the outcome has errors, nothing was kept.

        While importing, `progress` is called inside the import's transaction.
        """
        errors, remarks = Notes(self.most_listed), Notes(self.most_listed)
        zone = ZoneInfo(self.time_zone) if self.time_zone else None
        objects = self._admitted(self._objects(sources, errors, remarks), errors)
        checked = validate(objects, self.workspace, errors, zone)
        if errors.count:
            return Outcome(errors=errors, remarks=remarks)
        progress = partial(self._imported, total=len(checked))
        importer = Importer(
            self.update, self.observe, self.dry_run, self.by, progress, self.before_commit
        )
        return importer.run(checked, remarks)

    def _imported(self, done: int, total: int) -> None:
        self.progress(IMPORTING, done, total)

    def _objects(self, sources: Sequence[Source], errors: Notes, remarks: Notes) -> Objects:
        counts = Counts(self.workspace, errors, remarks)
        for number, source in enumerate(sources):
            file, name, mapping = source.file, source.name, source.mapping
            try:
                if mapping is None:
                    yield from json_lines.objects(file, name, errors, confined=self.confined)
                elif mapping.type not in TYPES:
                    raise Problem(f"In the mapping: {unknown('type', mapping.type, TYPES)}")
                elif mapping.type == "stock":
                    stock = records.objects(file, name, mapping, errors, remarks)
                    yield from counts.hold_back(stock, number if mapping.rows.add_up else None)
                else:
                    yield from records.objects(file, name, mapping, errors, remarks)
            except Problem as problem:
                errors.add("", str(problem))
        yield from counts.sums()

    def _admitted(self, objects: Objects, errors: Notes) -> Objects:
        for done, (place, data) in enumerate(objects, 1):
            self.progress(READING, done, None)
            is_workspace = str(data.get("type")).strip().lower() == WORKSPACE
            named = data.get("slug" if is_workspace else WORKSPACE)
            if self.confined and named not in (None, self.workspace):
                errors.add(place, f"workspace: must be {self.workspace!r} here, or left out")
            else:
                yield place, dict(data) if self.confined else data  # No longer `Exported`.
