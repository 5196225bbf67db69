"""Stream records from one database snapshot, in an order in which they can be imported."""

from collections.abc import Collection, Generator, Iterator
from typing import Any

from sweepconsole.transfer import FORMATS, WORKSPACE
from sweepconsole.transfer.workspaces import WorkspaceRecord
from sweeps.db import scope
from sweeps.formats.base import Format, Importable
from sweeps.formats.sizes import in_batches
from sweeps.models import Workspace


def export(types: Collection[str], only: Workspace | None) -> Generator[dict[str, Any], None, None]:
    with scope.snapshot():
        workspaces = [only] if only else list(Workspace.objects.all())
        for each in workspaces if WORKSPACE in types else ():
            yield {"type": WORKSPACE, **WorkspaceRecord.of(each).as_json()}
        slugs = {each.pk: each.slug for each in workspaces}
        for name in filter(types.__contains__, FORMATS):
            type_ = FORMATS[name]
            for row in _rows(type_, workspaces, only):
                yield type_.exported(row, slugs.get(row.workspace_id))


def _rows(type_: Format[Any], workspaces: list[Workspace], only: Workspace | None) -> Iterator[Any]:
    """Importable records are sorted, so that exports can be compared. The rest are in id order."""
    if isinstance(type_, Importable):
        for workspace in workspaces:
            yield from in_batches(type_, type_.rows().filter(workspace=workspace), type_.sorted_by)
    else:
        rows = type_.rows().filter(workspace=only) if only else type_.rows()
        yield from in_batches(type_, rows, "pk")
