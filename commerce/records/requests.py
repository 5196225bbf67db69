from collections.abc import Sequence
from typing import Annotated

from django.db.models import QuerySet
from pydantic import Field

from commerce.models import RequestKey
from sweeps.records.fields import Metadata, Name, Time
from sweeps.records.formats import Entry, Importable, Load
from sweeps.records.shapes import Shape
from sweeps.sql import among


class RequestKeyRecord(Shape):
    key: Name
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")] = ""
    expires_at: Time
    completed_at: Time | None = None
    answer: Metadata = {}


class RequestKeys(Importable[RequestKey, RequestKeyRecord]):
    name = "request_key"
    model = RequestKey
    shape = RequestKeyRecord
    sorted_by = "key"

    def dump(self, row: RequestKey) -> RequestKeyRecord:
        return RequestKeyRecord.of(row)

    def key(self, record: RequestKeyRecord) -> str:
        return record.key

    def find(self, records: Sequence[RequestKeyRecord], load: Load) -> QuerySet[RequestKey]:
        return self.rows().filter(among("key", map(self.key, records)), workspace=load.workspace)

    def create(self, entries: Sequence[Entry[RequestKeyRecord]], load: Load) -> None:
        RequestKey.objects.bulk_create(
            RequestKey(workspace=load.workspace, **dict(entry.record)) for entry in entries
        )
