from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Self

from pydantic import model_validator

from queries import actions
from queries.models import Generation, GenerationStatus
from sweeps.toolkit.actions import events
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import (
    WORD,
    Entry,
    Flag,
    Importable,
    Label,
    Load,
    LongText,
    Name,
    Shape,
    Time,
)
from sweeps.toolkit.models import Event

SKEW = timedelta(minutes=1)


class GenerationRecord(Shape):
    ref: Name
    status: Annotated[GenerationStatus, WORD]
    request: LongText
    created_at: Time
    outcome: LongText = ""
    abandoned: Flag = False
    finished_at: Time | None = None
    repeats: Label = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.abandoned and self.status != GenerationStatus.FAILED:
            raise ValueError("abandoned: only a failed generation can be")
        return self


class Generations(Importable[Generation, GenerationRecord]):
    name = "generation"
    model = Generation
    shape = GenerationRecord

    def create(self, entries: Sequence[Entry[GenerationRecord]], load: Load) -> None:
        records = _with_one_repeat_each(_never_deleted(entries, load), load)
        for entry in entries:
            if entry.record.created_at > load.context.now + SKEW:
                load.outcome.remarks.add(entry.place, "created_at is in the future")
        Generation.objects.bulk_create(
            Generation(workspace=load.workspace, **dict(each)) for each in records
        )
        events.record(self.find(records, load).order_by("pk"), "generation.imported", load.context)

    def advance(self, entry: Entry[GenerationRecord], row: Generation, load: Load) -> None:
        record = entry.record
        if not load.update or record.status == GenerationStatus.WORKING or record.abandoned:
            return
        this = Generation.objects.filter(pk=row.pk)
        try:
            actions.settle_generation(this, record.status, record.outcome, load.context)
        except Problem as lost:
            load.outcome.ignored.add(entry.place, str(lost))


def _never_deleted(
    entries: Sequence[Entry[GenerationRecord]], load: Load
) -> list[Entry[GenerationRecord]]:
    """Importing an old file again must not bring back the text that retention removed."""
    deletions = Event.objects.filter(
        workspace=load.workspace,
        kind=actions.DELETED,
        at__gt=min(entry.record.created_at for entry in entries),
        record_ref__in=[entry.record.ref for entry in entries],
    )
    deleted_at, kept = dict(deletions.order_by("at").values_list("record_ref", "at")), []
    for entry in entries:
        if (at := deleted_at.get(entry.record.ref)) and entry.record.created_at < at:
            load.decline(entry.place, Generations.name, "it was deleted after its retention")
        else:
            kept.append(entry)
    return kept


def _with_one_repeat_each(
    entries: Sequence[Entry[GenerationRecord]], load: Load
) -> list[GenerationRecord]:
    named = {entry.record.repeats for entry in entries} - {""}
    stored = Generation.objects.filter(workspace=load.workspace, repeats__in=named)
    taken, records = set(stored.values_list("repeats", flat=True)), []
    for entry in entries:
        if (repeats := entry.record.repeats) and repeats in taken:
            load.outcome.errors.add(entry.place, f"repeats: {repeats!r} has a repeat already")
        else:
            taken.add(repeats)
            records.append(entry.record)
    return records


IMPORTABLE = (Generations(),)
