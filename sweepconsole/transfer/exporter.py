"""Stream records from one consistent moment, in an order that imports again."""

from collections.abc import Collection, Generator
from typing import Any

from sweepconsole.transfer import IMPORTABLE, READ_ONLY, WORKSPACE
from sweepconsole.transfer.workspaces import WorkspaceRecord
from sweeps.models import Workspace
from sweeps.records.fields import Shape
from sweeps.records.formats import pages
from sweeps.tenancy import scope

DEFAULT_TYPES = (WORKSPACE, *IMPORTABLE)
ALL_TYPES = (*DEFAULT_TYPES, *READ_ONLY)


def export(types: Collection[str], only: Workspace | None) -> Generator[dict[str, Any], None, None]:
    with scope.snapshot():
        workspaces = [only] if only else list(Workspace.objects.all())
        slugs = {each.pk: each.slug for each in workspaces}
        if WORKSPACE in types:
            for each in workspaces:
                yield {"type": WORKSPACE, **_fields(WorkspaceRecord.of(each))}
        for name, type_ in (IMPORTABLE | READ_ONLY).items():
            if name in types:
                for row in pages(type_.rows().filter(workspace=only) if only else type_.rows()):
                    slug = slugs.get(row.workspace_id)
                    yield {"type": name, "workspace": slug, **_fields(type_.dump(row))}


def _fields(record: Shape) -> dict[str, Any]:
    # A stored choice is plain text, where the shape has an enumeration; it is the same in JSON.
    return record.model_dump(mode="json", warnings=False)
