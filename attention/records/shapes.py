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
from sweeps.toolkit.formats import (
    STORABLE,
    WORD,
    Children,
    Count,
    Deadline,
    Flag,
    Label,
    Name,
    Period,
    Prose,
    Quantity,
    Shape,
    Text,
    Time,
    checked_by,
)

Target = Annotated[
    str, StringConstraints(max_length=targets.LENGTH), STORABLE, AfterValidator(targets.parse)
]
Delay = Annotated[Period, checked_by(validate_period)]
Repeat = Annotated[Period, checked_by(validate_repeat)]
Reminders = Annotated[Count, Field(le=MOST_OVERDUE_REMINDERS)]


class ResponsibilityRecord(Shape):
    name: Name
    holders: Children[Name] = []


class KindRecord(Shape):
    name: Name
    severity: Annotated[Severity, WORD]
    retired: Flag = False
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
    key: Name
    kind: Name
    title: Prose
    status: Annotated[ItemStatus, WORD]
    details: Text = ""
    audience: Children[Target] = []
    due_at: Deadline | None = None
    expires_at: Deadline | None = None
    seen_at: Time | None = None
    generation: Quantity = 1
    count: Quantity = 1
    raised_at: Time | None = None
    acknowledged_by: Label = ""
    acknowledged_at: Time | None = None
    escalated_at: Time | None = None
    escalated_to: Target = ""
    closed_at: Time | None = None
    closed_by: Label = ""
    resolution: Text = ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.status == ItemStatus.OPEN and self.closed_at:
            raise ValueError("closed_at: an open item has none")
        if self.key.startswith(causes.KEY_PREFIX) and not self.kind.startswith(causes.KIND_PREFIX):
            raise ValueError(f"key: those that start with {causes.KEY_PREFIX} are reserved")
        if bool(self.escalated_at) != bool(self.escalated_to):
            raise ValueError("escalated_at and escalated_to: give both, or neither")
        return self


class PastItemRecord(ItemRecord):
    raised_at: Time

    @model_validator(mode="after")
    def _closed(self) -> Self:
        if self.status == ItemStatus.OPEN:
            raise ValueError("status: a past item is closed")
        return self
