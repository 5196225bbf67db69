"""The base admin class that writes every saved change to the audit log."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import DurationField, Model
from django.http import HttpRequest
from django.utils import timezone

from sweeps import Context
from sweeps.admin.editing import EditingAdmin
from sweeps.journal import events
from sweeps.tenancy.access import Access
from sweeps.text.times import format_period, parse_period


class PeriodField(forms.DurationField):
    """A period with its unit, such as "90 minutes"."""

    def prepare_value(self, value: Any) -> Any:
        return format_period(value) if isinstance(value, timedelta) else value

    def to_python(self, value: Any) -> timedelta | None:
        if value in self.empty_values or isinstance(value, timedelta):
            return value if isinstance(value, timedelta) else None
        try:
            return parse_period(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


def audit(request: HttpRequest, instance: Model, kind: str, payload: dict[str, Any]) -> None:
    events.record_one(instance, kind, Context(timezone.now(), Access.of(request).name), payload)


class AuditedAdmin(EditingAdmin):
    """Each save writes an event with every changed field's stored value before and after."""

    event: str  # The first part of the event's kind, such as "member".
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
        return forms.model_to_dict(self.model._base_manager.get(pk=pk))

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


def _plain(value: object) -> object:
    return value if isinstance(value, int | None) else str(value)
