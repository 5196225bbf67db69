"""The `workspace` record, and the workspaces that an import names."""

import re
from collections.abc import Callable
from datetime import UTC, tzinfo
from difflib import get_close_matches
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, StrictBool

from sweepconsole.setup import workspaces
from sweeps import Context
from sweeps.formats.base import Entry, Outcome
from sweeps.formats.fields import Label, Name, checked_by
from sweeps.formats.shapes import Shape
from sweeps.models import Workspace
from sweeps.models.workspaces import validate_time_zone
from sweeps.problems import Problem


def _slug(slug: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", slug):
        raise ValueError(f"{slug[:80]!r} is not a slug: use up to 64 letters, digits, - and _")
    return slug


Slug = Annotated[Name, AfterValidator(_slug)]


class WorkspaceRecord(Shape):
    slug: Slug
    name: Label = ""
    time_zone: Annotated[Name, checked_by(validate_time_zone)] | None = None
    observing: StrictBool = False
    requires_second_factor: StrictBool = False


def probable_typo_of(slug: str) -> str | None:
    """An existing slug that this new one closely resembles. Differences in digits do not count."""
    slugs = Workspace.objects.values_list("slug", flat=True)
    if slug in slugs:
        return None
    unnumbered = re.sub(r"\d", "", slug)
    others = (each for each in slugs if re.sub(r"\d", "", each) != unnumbered)
    return next(iter(get_close_matches(slug.lower(), others, n=1, cutoff=0.75)), None)


class Workspaces:
    """The workspaces that the input declares or mentions. An existing one is never changed."""

    def __init__(self) -> None:
        self.stored = Workspace.objects.in_bulk(field_name="slug")
        self.entries: list[Entry[WorkspaceRecord]] = []
        self.wanted: dict[str, WorkspaceRecord | None] = {}
        self.places: dict[str, str] = {}  # Where each is first named.
        self._spellings = {slug.lower(): slug for slug in self.stored}

    def declare(self, entry: Entry[WorkspaceRecord]) -> None:
        self.mention(entry.record.slug, entry.place)
        self.entries.append(entry)
        self.wanted[entry.record.slug] = self.wanted.get(entry.record.slug) or entry.record

    def mention(self, slug: str, place: str) -> None:
        known = self._spellings.setdefault(slug.lower(), slug)
        if slug != known and slug not in self.stored:
            raise ValueError(f"workspace: {slug!r} differs only in case from {known!r}. Write that")
        self.wanted.setdefault(slug, None)
        self.places.setdefault(slug, place)

    def live(self) -> list[str]:
        """The slugs of the workspaces that existed before the import and are not observing."""
        return [
            slug for slug in self.wanted if slug in self.stored and not self.stored[slug].observing
        ]

    def zone(self, slug: str) -> tzinfo:
        if slug in self.stored:
            return self.stored[slug].zone
        declared = self.wanted[slug]
        return ZoneInfo(declared.time_zone) if declared and declared.time_zone else UTC

    def create(
        self, outcome: Outcome, context_at: Callable[[str], Context], *, observe: bool
    ) -> dict[str, Workspace]:
        rows = {}
        for slug, declared in self.wanted.items():
            record = declared or WorkspaceRecord(slug=slug)
            new = Workspace(slug=slug, name=record.name, time_zone=record.time_zone or "UTC")
            new.observing = record.observing or observe
            new.requires_second_factor = record.requires_second_factor
            rows[slug] = self.stored.get(slug) or _create(new, context_at(self.places[slug]))
            if created := rows[slug] is new:
                outcome.new_workspaces.append(slug)
                outcome.observing += [slug] if new.observing else []
            if created or declared:
                outcome.counts["workspace", "created" if created else "unchanged"] += 1
        return rows


def _create(new: Workspace, context: Context) -> Workspace:
    """Create the workspace, or return the one that a concurrent import has just created."""
    try:
        workspaces.create(new, context)
    except Problem:
        if stored := Workspace.objects.filter(slug=new.slug).first():
            return stored
        raise
    return new
