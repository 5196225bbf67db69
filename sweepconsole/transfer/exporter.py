"""Stream records from one consistent moment, in an order that imports again."""

from collections.abc import Collection, Generator, Iterator
from typing import Any

from sweepconsole.transfer import IMPORTABLE, READ_ONLY, WORKSPACE
from sweepconsole.transfer.workspaces import WorkspaceRecord
from sweeps.models import Workspace
from sweeps.records.formats import Format, Importable, pages
from sweeps.tenancy import scope

DEFAULT_TYPES = (WORKSPACE, *IMPORTABLE)
ALL_TYPES = (*DEFAULT_TYPES, *READ_ONLY)


def export(types: Collection[str], only: Workspace | None) -> Generator[dict[str, Any], None, None]:
    with scope.snapshot():
        workspaces = [only] if only else list(Workspace.objects.all())
        for each in workspaces if WORKSPACE in types else ():
            yield {"type": WORKSPACE, **WorkspaceRecord.of(each).as_json()}
        slugs = {each.pk: each.slug for each in workspaces}
        for name in filter(types.__contains__, (*IMPORTABLE, *READ_ONLY)):
            type_ = (IMPORTABLE | READ_ONLY)[name]
            for row in _rows(type_, workspaces, only):
                yield type_.exported(row, slugs.get(row.workspace_id))


def _rows(type_: Format[Any], workspaces: list[Workspace], only: Workspace | None) -> Iterator[Any]:
    """Records come sorted, so that two exports can be compared. History comes as it happened."""
    if isinstance(type_, Importable):
        for workspace in workspaces:
            yield from pages(type_.rows().filter(workspace=workspace), by=type_.sorted_by)
    else:
        yield from pages(type_.rows().filter(workspace=only) if only else type_.rows())
