"""Import and export, over the types of record that the domains define."""

from typing import Any

import commerce.records
from sweeps.records import history
from sweeps.records.formats import Format, Importable

WORKSPACE = "workspace"

# In the order in which they are loaded and exported.
IMPORTABLE: dict[str, Importable[Any, Any]] = {
    each.name: each for each in commerce.records.IMPORTABLE
}
READ_ONLY: dict[str, Format[Any]] = {
    each.name: each
    for each in (*commerce.records.READ_ONLY, history.Exceptions(), history.Events())
}
