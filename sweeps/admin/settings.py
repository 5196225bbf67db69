"""Admin pages for schedules and pass settings.

Rows exist only for the sweeps and passes declared in code, so nobody can name a callable here.
"""

from datetime import timedelta
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from sweeps import Context
from sweeps.admin import deadlines
from sweeps.admin.audit import AuditedAdmin
from sweeps.admin.schedule_form import ScheduleForm
from sweeps.declare.passes import Pass, all_passes, catalog, find_pass, find_sweep
from sweeps.models import PassSetting, Schedule
from sweeps.scheduling import settings
from sweeps.text.escaping import escaped
from sweeps.text.times import format_period
from sweeps.text.wording import counted, duration


class DeclaredAdmin(AuditedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        return super().get_object(request, escaped(object_id), from_field)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if self.has_view_or_change_permission(request):
            settings.seed()
        return super().changelist_view(request, extra_context)


@admin.register(Schedule)
class ScheduleAdmin(DeclaredAdmin):
    event = "schedule"
    form = ScheduleForm
    fields = ("sweep", "enabled", "pause_reason", "paused_until", "minutes", "default_interval")
    readonly_fields = ("sweep", "default_interval")
    list_display = ("sweep", "enabled", "interval")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Schedule]:
        return Schedule.objects.filter(pk__in=[sweep.name for sweep in catalog])

    def store(self, request: HttpRequest, obj: Any, form: Any) -> None:
        if obj.enabled:
            vars(obj).update(Schedule.RESUMED)
        elif "enabled" in form.changed_data:
            obj.paused_by = request.user.get_username()
        if obj.enabled and {"enabled", "minutes"} & {*form.changed_data}:
            obj.restarted_at = timezone.now()
        obj.save()
        if "minutes" in form.changed_data and (sweep := find_sweep(obj.sweep)):
            _warn(request, deadlines.interval_warning(sweep, timezone.now()))

    def default_interval(self, schedule: Schedule) -> str:
        sweep = find_sweep(schedule.sweep)
        return duration(sweep.every) if sweep else ""

    def interval(self, schedule: Schedule) -> str:
        if schedule.minutes:
            return counted(schedule.minutes, "minute")
        return f"{self.default_interval(schedule)} (default)"


@admin.register(PassSetting)
class PassSettingAdmin(DeclaredAdmin):
    event = "pass"
    readonly_fields = ("name", "purpose")
    list_display = ("name", "mode", "overrides")
    overridable = (
        *("after", "limit", "limit_per_workspace", "attempts"),
        *("concurrency", "rate", "brake_floor", "stranded_after", "waiting_limit"),
    )

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        is_remote = obj and (pass_ := find_pass(obj.name)) and pass_.kind == "remote"
        hidden = () if is_remote else ("concurrency", "rate")
        names = [name for name in self.overridable if name not in hidden]
        return (
            (None, {"fields": ("name", "purpose", "mode")}),
            ("Overrides", {"fields": names, "description": "An empty field keeps the default."}),
        )

    def get_queryset(self, request: HttpRequest) -> QuerySet[PassSetting]:
        return PassSetting.objects.filter(pk__in=[pass_.full_name for pass_ in all_passes()])

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        if obj and (pass_ := find_pass(obj.name)):
            for name, default in _defaults(pass_).items():
                if field := form.base_fields.get(name):
                    field.help_text = f"{field.help_text} Default: {default}."
        return form

    def store(self, request: HttpRequest, obj: Any, form: Any) -> None:
        obj.save()
        if "after" in form.changed_data and obj.after and (pass_ := find_pass(obj.name)):
            _warn(request, deadlines.grace_warning(pass_.sweep, [pass_], timezone.now()))

    def purpose(self, setting: PassSetting) -> str:
        pass_ = find_pass(setting.name)
        return pass_.summary if pass_ else ""

    def overrides(self, setting: PassSetting) -> str:
        values = ((name, getattr(setting, name)) for name in self.overridable)
        return ", ".join(f"{name}: {_text(value)}" for name, value in values if value is not None)


def _warn(request: HttpRequest, warning: str) -> None:
    if warning:
        messages.warning(request, warning)


def _defaults(pass_: Pass) -> dict[str, str]:
    shown = {name: _text(value) for name, value in vars(pass_.defaults).items()}
    shown["after"] = _text(pass_.due.grace(Context(timezone.now())) or None)
    if pass_.defaults.stranded_after is None:
        shown["stranded_after"] = "three intervals, and at least 10 minutes"
    return shown


def _text(value: timedelta | int | None) -> str:
    if value is None:
        return "none"
    return format_period(value) if isinstance(value, timedelta) else str(value)
