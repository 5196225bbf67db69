"""Import and export, over the types of record that the domains define."""

from typing import Any

import attention.records
import commerce.records
import queries.records
from sweeps.formats import history
from sweeps.formats.base import Format, Importable

WORKSPACE = "workspace"

# In the order in which they are loaded and exported.
IMPORTABLE: dict[str, Importable[Any, Any]] = {
    each.name: each
    for domain in (commerce.records, attention.records, queries.records)
    for each in domain.IMPORTABLE
}
READ_ONLY: dict[str, Format[Any]] = {
    each.name: each
    for each in (*commerce.records.READ_ONLY, history.Exceptions(), history.Events())
}
FORMATS: dict[str, Format[Any]] = IMPORTABLE | READ_ONLY
TYPES = (WORKSPACE, *IMPORTABLE)  # The importable types, which are also an export's default.
ALL_TYPES = (WORKSPACE, *FORMATS)
