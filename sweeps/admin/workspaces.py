"""A superuser creates workspaces. Staff who are a workspace's admin manage it and its members."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from sweeps.admin.audit import AuditedAdmin, audit
from sweeps.models import Membership, Workspace
from sweeps.tenancy.access import Access


def administered(request: HttpRequest) -> QuerySet[Workspace]:
    if not request.user.is_authenticated:
        return Workspace.objects.none()
    return Access.of(request).administered()


def administers(_: object, request: HttpRequest, obj: Any = None) -> bool:
    return getattr(request.user, "is_superuser", False) or administered(request).exists()


class MembershipInline(admin.TabularInline):  # type: ignore[type-arg]
    model = Membership
    extra = 1

    has_view_permission = has_add_permission = administers
    has_change_permission = has_delete_permission = administers


@admin.register(Workspace)
class WorkspaceAdmin(AuditedAdmin):
    event = "workspace"
    list_display = ("slug", "name", "time_zone", "observing")
    search_fields = ("slug", "name")
    inlines = (MembershipInline,)

    has_module_permission = has_view_permission = has_change_permission = administers

    def has_add_permission(self, request: HttpRequest) -> bool:
        return getattr(request.user, "is_superuser", False)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return administered(request)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("slug",) if obj else ()  # Imports and scripts name a workspace by it.

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        before = _members(form.instance)
        super().save_formset(request, form, formset, change)
        if (after := _members(form.instance)) != before:
            audit(request, form.instance, "workspace.members_changed", {"members": [before, after]})


def _members(workspace: Workspace) -> dict[str, str]:
    memberships = workspace.memberships.select_related("user")
    return {each.user.get_username(): each.role for each in memberships}
