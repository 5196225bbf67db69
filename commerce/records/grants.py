"""Import and export grants. An update can extend or expire a grant."""

from collections.abc import Sequence
from typing import Annotated

from commerce import actions
from commerce.models import Grant
from commerce.models.grants import GrantStatus
from sweeps.toolkit.actions import events
from sweeps.toolkit.formats import Entry, Importable, Load, Shape, fields


class GrantRecord(Shape):
    ref: fields.Name
    status: Annotated[GrantStatus, fields.WORD]
    holder: fields.Text
    valid_until: fields.Deadline | None = None
    sku: fields.Label = ""
    valid_from: fields.Time | None = None
    revoked_at: fields.Time | None = None


class Grants(Importable[Grant, GrantRecord]):
    name = "grant"
    model = Grant
    shape = GrantRecord

    def create(self, entries: Sequence[Entry[GrantRecord]], load: Load) -> None:
        records = [entry.record for entry in entries]
        grants = [Grant(workspace=load.workspace, **dict(each)) for each in records]
        for grant in grants:
            grant.series = Grant.series_of(grant.holder, grant.sku)
        Grant.objects.bulk_create(grants)
        events.record(self.find(records, load).order_by("pk"), "grant.imported", load.context)

    def advance(self, entry: Entry[GrantRecord], row: Grant, load: Load) -> None:
        grant = Grant.objects.filter(pk=row.pk)
        if load.update and entry.record.valid_until:
            actions.grants.extend_grants(grant, entry.record.valid_until, load.context)
        if load.update and entry.record.status == GrantStatus.EXPIRED:
            actions.grants.expire_grants(grant, load.context)
