"""Restrict Django admin, so that it cannot bypass the validation and preview of Settings."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from sweepconsole.setup.forms import OneLine
from sweeps.admin import members, workspaces
from sweeps.models import Workspace


class WorkspaceAdmin(workspaces.WorkspaceAdmin):
    fields = ("slug", "name", "time_zone", "mode")
    readonly_fields = ("mode",)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(reverse("setup:index", fragment="new-workspace"))

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().get_form(request, obj, *args, field_classes={"name": OneLine}, **kwargs)

    def mode(self, workspace: Workspace) -> str:
        return format_html(
            '{}. <a href="{}">Change this, or its members, in Settings</a>.',
            "Observing" if workspace.observing else "Live",
            reverse("setup:workspace", args=[workspace.slug]),
        )


class MembershipAdmin(members.MembershipAdmin):
    """For superusers. Workspace admins use Settings, which does not let the last admin leave."""

    has_module_permission = has_view_permission = workspaces.is_superuser
    has_change_permission = has_delete_permission = workspaces.is_superuser
