"""Import and export of generations. The API replies with the same record shape."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Self

from pydantic import model_validator

from queries import actions
from queries.models import Generation, GenerationStatus
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Entry, Importable, Load, Shape, fields
from sweeps.toolkit.models import Event

CLOCK_SKEW = timedelta(minutes=1)


class GenerationRecord(Shape):
    ref: fields.Name
    status: Annotated[GenerationStatus, fields.WORD]
    request: fields.LongText
    created_at: fields.Time
    outcome: fields.LongText = ""
    abandoned: fields.Flag = False
    finished_at: fields.Time | None = None
    repeats: fields.Label = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.abandoned and self.status != GenerationStatus.FAILED:
            raise ValueError("abandoned: only a failed generation can be abandoned")
        return self


Entries = Sequence[Entry[GenerationRecord]]


class Generations(Importable[Generation, GenerationRecord]):
    name = "generation"
    model = Generation
    shape = GenerationRecord

    def create(self, entries: Entries, load: Load) -> None:
        records = _without_second_repeats(_without_deleted(entries, load), load)
        for entry in entries:
            if entry.record.created_at > load.context.now + CLOCK_SKEW:
                load.outcome.remarks.add(entry.place, "created_at is in the future")
        generations = (Generation(workspace=load.workspace, **dict(record)) for record in records)
        actions.import_generations(generations, load.context)

    def advance(self, entry: Entry[GenerationRecord], row: Generation, load: Load) -> None:
        """With `--update`, settle a stored generation as its worker would have."""
        record = entry.record
        if not load.update or record.status == GenerationStatus.WORKING or record.abandoned:
            return
        queryset = Generation.objects.filter(pk=row.pk)
        try:
            actions.settle_generation(queryset, record.status, record.outcome, load.context)
        except Problem as problem:
            load.outcome.ignored.add(entry.place, str(problem))


def _without_deleted(entries: Entries, load: Load) -> Entries:
    """Skip generations that the sweep deleted, so that an old file cannot restore their text."""
    deletions = Event.objects.filter(
        workspace=load.workspace,
        kind=actions.DELETED,
        at__gt=min(entry.record.created_at for entry in entries),
        record_ref__in=[entry.record.ref for entry in entries],
    )
    deleted_at = dict(deletions.order_by("at").values_list("record_ref", "at"))
    kept = []
    for entry in entries:
        if (at := deleted_at.get(entry.record.ref)) and entry.record.created_at < at:
            load.decline(entry.place, Generations.name, "it was deleted after its retention")
        else:
            kept.append(entry)
    return kept


def _without_second_repeats(entries: Entries, load: Load) -> list[GenerationRecord]:
    """Report a second retry of one generation as an error, before the constraint refuses it."""
    repeated_refs = {entry.record.repeats for entry in entries} - {""}
    stored = Generation.objects.filter(workspace=load.workspace, repeats__in=repeated_refs)
    taken = set(stored.values_list("repeats", flat=True))
    records = []
    for entry in entries:
        if (repeats := entry.record.repeats) and repeats in taken:
            load.outcome.errors.add(entry.place, f"repeats: {repeats!r} has a repeat already")
        else:
            taken.add(repeats)
            records.append(entry.record)
    return records


IMPORTABLE = (Generations(),)
