from typing import Any

from django.contrib import admin
from django.db.models import DurationField, Model
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils import timezone

from sweeps import Context, events
from sweeps.admin.fields import PeriodField
from sweeps.tenancy.access import Access


def audit(request: HttpRequest, instance: Model, kind: str, payload: dict[str, Any]) -> None:
    events.record_one(instance, kind, Context(timezone.now(), Access.of(request).name), payload)


class AuditedAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Every saved change is an event, with each field's value before and after."""

    event: str
    formfield_overrides = {DurationField: {"form_class": PeriodField}}

    def save_model(self, request: HttpRequest, obj: Model, form: ModelForm, change: bool) -> None:  # type: ignore[type-arg]
        super().save_model(request, obj, form, change)
        changes = {
            name: [_plain(form.initial.get(name)), _plain(form.cleaned_data[name])]
            for name in form.changed_data
        }
        if changes:
            audit(request, obj, f"{self.event}.{'changed' if change else 'created'}", changes)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


def _plain(value: object) -> object:
    return value if isinstance(value, int | None) else str(value)
