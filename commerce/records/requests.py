"""Import and export the API's idempotency keys, with their stored answers."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from commerce.models import RequestKey
from sweeps.toolkit.formats import Entry, Importable, Load, Shape, fields


class RequestKeyRecord(Shape):
    key: fields.Name
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")] = ""
    expires_at: fields.Time
    completed_at: fields.Time | None = None
    answer: fields.Metadata = {}


class RequestKeys(Importable[RequestKey, RequestKeyRecord]):
    name = "request_key"
    model = RequestKey
    shape = RequestKeyRecord
    named_by = "key"

    def create(self, entries: Sequence[Entry[RequestKeyRecord]], load: Load) -> None:
        RequestKey.objects.bulk_create(
            RequestKey(workspace=load.workspace, **dict(entry.record)) for entry in entries
        )
