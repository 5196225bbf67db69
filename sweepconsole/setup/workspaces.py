"""Create a workspace, or change one. Settings, commands and imports all do it here."""

from django.core.exceptions import ValidationError

from sweeps import Context
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.journal import events
from sweeps.models import Workspace
from sweeps.models.owned import save_new
from sweeps.problems import Problem


def create(workspace: Workspace, context: Context) -> None:
    with scope.within(None):
        try:
            workspace.full_clean()
        except ValidationError as error:
            raise Problem(" ".join(error.messages)) from None
        save_new(workspace, workspace.slug)
        with scope.within(workspace.pk):
            values = {name: getattr(workspace, name) for name in ("name", "time_zone", "observing")}
            events.record_one(workspace, "workspace.created", context, values)


def change(workspace: Workspace, context: Context, **values: object) -> None:
    with scope.within(workspace.pk):
        queryset = locked(Workspace.objects.filter(pk=workspace.pk))
        before = vars(queryset.get())
        changes = {name: [before[name], new] for name, new in values.items() if new != before[name]}
        if changes:
            queryset.update(**values)
            events.record(queryset, "workspace.changed", context, changes)
