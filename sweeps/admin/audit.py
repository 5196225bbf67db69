from typing import Any

from django.db.models import DurationField, Model
from django.forms import model_to_dict
from django.http import HttpRequest
from django.utils import timezone

from sweeps import Context
from sweeps.admin.editing import EditingAdmin
from sweeps.admin.fields import PeriodField
from sweeps.journal import events
from sweeps.tenancy.access import Access


def audit(request: HttpRequest, instance: Model, kind: str, payload: dict[str, Any]) -> None:
    events.record_one(instance, kind, Context(timezone.now(), Access.of(request).name), payload)


class AuditedAdmin(EditingAdmin):
    """Every saved change is an event, with each field's stored value before and after."""

    event: str
    formfield_overrides = {DurationField: {"form_class": PeriodField}}

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        before = self.stored(obj.pk) if change else {}
        self.store(request, obj, form)
        changes = {
            name: [_plain(before.get(name)), _plain(value)]
            for name, value in self.stored(obj.pk).items()
            if name in form.fields and value != before.get(name)
        }
        if changes:
            audit(request, obj, f"{self.event}.{'changed' if change else 'created'}", changes)

    def store(self, request: HttpRequest, obj: Any, form: Any) -> None:
        obj.save()

    def stored(self, pk: Any) -> dict[str, Any]:
        return model_to_dict(self.model._base_manager.get(pk=pk))

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


def _plain(value: object) -> object:
    return value if isinstance(value, int | None) else str(value)
