"""The fields of attention's records, as imports, exports and the API validate them."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, StrictBool, StringConstraints, model_validator

from attention import targets
from attention.facts import causes
from attention.models.items import ItemStatus
from attention.models.kinds import (
    MOST_OVERDUE_REMINDERS,
    Severity,
    validate_period,
    validate_repeat,
)
from sweeps.toolkit.formats import Shape, fields

Target = Annotated[
    str,
    StringConstraints(max_length=targets.LENGTH),
    fields.STORABLE,
    AfterValidator(targets.parse),
]
Delay = Annotated[fields.Period, fields.checked_by(validate_period)]
Repeat = Annotated[fields.Period, fields.checked_by(validate_repeat)]
Reminders = Annotated[fields.Count, Field(le=MOST_OVERDUE_REMINDERS)]


class ResponsibilityRecord(Shape):
    name: fields.Name
    holders: fields.Children[fields.Name] = []


class KindRecord(Shape):
    name: fields.Name
    severity: Annotated[Severity, fields.WORD]
    retired: fields.Flag = False
    escalate_after: Delay | None = None
    escalate_to: Target = ""
    remind_before: Delay | None = None
    remind_every: Repeat | None = None
    overdue_reminders: Reminders | None = None

    @model_validator(mode="after")
    def _escalation_is_complete(self) -> Self:
        if (self.escalate_after is None) == bool(self.escalate_to):
            raise ValueError("escalate_after and escalate_to: give both, or neither")
        return self


class PolicyRecord(Shape):
    enabled: StrictBool
    remind_before: Delay | None = None
    remind_every: Repeat | None = None
    overdue_reminders: Reminders | None = None
    follow_suggestions: StrictBool | None = None


class ItemRecord(Shape):
    key: fields.Name
    kind: fields.Name
    title: fields.Prose
    status: Annotated[ItemStatus, fields.WORD]
    details: fields.Text = ""
    audience: fields.Children[Target] = []
    due_at: fields.Deadline | None = None
    expires_at: fields.Deadline | None = None
    seen_at: fields.Time | None = None
    owner: fields.Label = ""
    generation: fields.Quantity = 1
    count: fields.Quantity = 1
    flaps: fields.Count | None = None
    cleared_at: fields.Time | None = None
    raised_at: fields.Time | None = None
    acknowledged_by: fields.Label = ""
    acknowledged_at: fields.Time | None = None
    escalated_at: fields.Time | None = None
    escalated_to: Target = ""
    closed_at: fields.Time | None = None
    closed_by: fields.Label = ""
    resolution: fields.Text = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.status == ItemStatus.OPEN and self.closed_at:
            raise ValueError("closed_at: an open item has none")
        if self.status != ItemStatus.OPEN and self.cleared_at:
            raise ValueError("cleared_at: a closed item has none")
        if self.key.startswith(causes.KEY_PREFIX) and not self.kind.startswith(causes.KIND_PREFIX):
            raise ValueError(f"key: those that start with {causes.KEY_PREFIX} are reserved")
        if bool(self.escalated_at) != bool(self.escalated_to):
            raise ValueError("escalated_at and escalated_to: give both, or neither")
        return self


class PastItemRecord(ItemRecord):
    raised_at: fields.Time

    @model_validator(mode="after")
    def _closed(self) -> Self:
        if self.status == ItemStatus.OPEN:
            raise ValueError("status: a past item is closed")
        return self
