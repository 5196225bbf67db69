"""Import and export of responsibilities, kinds and policies. Only `--update` changes them."""

from collections.abc import Sequence
from typing import ClassVar, Generic

from django.db.models import QuerySet

from attention import actions
from attention.models import Kind, Policy, Responsibility
from attention.records.shapes import KindRecord, PolicyRecord, ResponsibilityRecord
from sweeps.toolkit.actions import events
from sweeps.toolkit.formats import Entry, Importable, Load, M, S


class _Setting(Importable[M, S], Generic[M, S]):
    named_by = "name"
    event: ClassVar[str]

    def find(self, records: Sequence[S], load: Load) -> QuerySet[M]:
        return self.rows().filter(workspace=load.workspace)

    def create(self, entries: Sequence[Entry[S]], load: Load) -> None:
        for entry in entries:
            self._apply(entry, self.model(workspace=load.workspace), "imported", load)

    def advance(self, entry: Entry[S], row: M, load: Load) -> None:
        if load.update:
            self._apply(entry, row, "changed", load)

    def save(self, entry: Entry[S], row: M, load: Load) -> None:
        for name in entry.record.model_fields_set:
            setattr(row, name, getattr(entry.record, name))
        row.save()

    def _apply(self, entry: Entry[S], row: M, how: str, load: Load) -> None:
        self.save(entry, row, load)
        events.record_one(row, f"{self.event}.{how}", load.context, entry.record.as_json())
        actions.planning.replan(load.workspace.pk, load.context)


class Responsibilities(_Setting[Responsibility, ResponsibilityRecord]):
    name, event = "attention_responsibility", "responsibility"
    model = Responsibility
    shape = ResponsibilityRecord

    def rows(self) -> QuerySet[Responsibility]:
        return Responsibility.objects.prefetch_related("holders")

    def dump(self, row: Responsibility) -> ResponsibilityRecord:
        return self.shape.of(row, holders=sorted(each.person for each in row.holders.all()))

    def save(self, entry: Entry[ResponsibilityRecord], row: Responsibility, load: Load) -> None:
        row.name = entry.record.name
        row.save()
        if "holders" in entry.record.model_fields_set:
            actions.setup.set_holders(row, entry.record.holders)


class Kinds(_Setting[Kind, KindRecord]):
    name, event = "attention_kind", "kind"
    model = Kind
    shape = KindRecord

    def save(self, entry: Entry[KindRecord], row: Kind, load: Load) -> None:
        with load.reporting_problems(entry.place, "escalate_to"):
            known = actions.setup.responsibilities(load.workspace.pk)
            actions.setup.require_known([entry.record.escalate_to], known)
        super().save(entry, row, load)


class Policies(_Setting[Policy, PolicyRecord]):
    name, event = "attention_policy", "policy"
    model = Policy
    shape = PolicyRecord
    sorted_by = "pk"

    def key(self, record: PolicyRecord) -> None:
        """A workspace has only one policy, so every record has the same key."""
