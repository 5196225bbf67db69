"""The export formats of exceptions and events, which cannot be imported."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from sweeps.formats.base import Format
from sweeps.formats.shapes import Shape
from sweeps.models import Event, SweepException


class ExceptionRecord(Shape):
    id: int
    kind: str
    severity: str
    status: str
    record_type: str
    record_ref: str
    payload: dict[str, Any]
    message: str
    pass_name: str = ""
    owner: str = ""
    opened_at: datetime
    closed_at: datetime | None = None
    closed_by: str = ""
    resolution: str = ""


class Exceptions(Format[SweepException]):
    name = "exception"
    model = SweepException
    shape = ExceptionRecord
    named_by = "id"

    def rows(self) -> QuerySet[SweepException]:
        return SweepException.objects.select_related("cause")

    def dump(self, row: SweepException) -> ExceptionRecord:
        status = "open" if row.is_open else "closed"
        return ExceptionRecord.of(row, status=status, record_type=_noun(row.record_type))


class EventRecord(Shape):
    id: int
    kind: str
    at: datetime
    actor: str
    run: int | None = None
    record_type: str
    record_ref: str
    reason: str = ""
    payload: dict[str, Any]


class Events(Format[Event]):
    name = "event"
    model = Event
    shape = EventRecord
    named_by = "id"

    def dump(self, row: Event) -> EventRecord:
        return EventRecord.of(row, run=row.run_id, record_type=_noun(row.record_type))


def _noun(label: str) -> str:
    return label.partition(".")[2].replace("sweepexception", "exception")


def label_ending(noun: str) -> str:
    """The reverse of `_noun`: how the model label of this type of record ends."""
    return f".{'sweepexception' if noun == 'exception' else noun}"
