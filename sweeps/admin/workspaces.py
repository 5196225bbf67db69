"""A superuser can create workspaces. Staff who administer a workspace can change it."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from sweeps.admin.audit import AuditedAdmin
from sweeps.models import Workspace
from sweeps.tenancy.access import Access


def administered(request: HttpRequest) -> QuerySet[Workspace]:
    if not request.user.is_authenticated:
        return Workspace.objects.none()
    return Access.of(request).administered()


def is_superuser(_: object, request: HttpRequest, obj: Any = None) -> bool:
    return getattr(request.user, "is_superuser", False)


def administers(_: object, request: HttpRequest, obj: Any = None) -> bool:
    return is_superuser(_, request) or administered(request).exists()


class AdministeredAdmin(AuditedAdmin):
    """For rows that belong to a workspace. Staff see and change those of their own workspaces."""

    fixed: tuple[str, ...] = ()  # The fields that cannot change once the row exists.

    has_module_permission = has_view_permission = administers
    has_add_permission = has_change_permission = administers

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(workspace__in=administered(request))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return self.fixed if obj else ()


@admin.register(Workspace)
class WorkspaceAdmin(AuditedAdmin):
    event = "workspace"
    list_display = ("slug", "name", "time_zone", "observing")
    search_fields = ("slug", "name")

    has_module_permission = has_view_permission = has_change_permission = administers
    has_add_permission = is_superuser

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return administered(request)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        # Imports and scripts name a workspace by its slug.
        return ("slug", *self.readonly_fields) if obj else ()
