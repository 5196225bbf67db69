"""The base admin class that applies `sweeps.edits` to change forms."""

from typing import Any

from django.contrib import admin
from django.db import connection
from django.http import HttpRequest

from sweeps.edits import EditForm


class EditingAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Saving changes only the fields that were edited, or reports the conflict."""

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Lock the row on a POST, so that it cannot change between validation and the save."""
        found = super().get_object(request, object_id, from_field)
        if found and request.method == "POST" and connection.in_atomic_block:
            rows = self.model._base_manager.select_for_update(no_key=True)
            return rows.filter(pk=found.pk).first()
        return found

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        if obj:
            kwargs["form"] = type(self.form.__name__, (self.form, EditForm), {})
        return super().get_form(request, obj, *args, **kwargs)
