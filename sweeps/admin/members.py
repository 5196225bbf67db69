"""Staff who administer a workspace can change and remove its members. A superuser can add one."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db.models import QuerySet
from django.http import HttpRequest

from sweeps.admin.audit import AuditedAdmin, audit
from sweeps.admin.workspaces import administered, administers, is_superuser
from sweeps.models import Membership

USERNAME = f"user__{get_user_model().USERNAME_FIELD}"


@admin.register(Membership)
class MembershipAdmin(AuditedAdmin):
    event = "member"
    fields = list_display = ("user", "workspace", "role")
    list_select_related = ("user", "workspace")
    search_fields = (USERNAME, "workspace__slug")
    ordering = ("workspace", USERNAME)
    actions = None  # Deleting several at once would write no events.

    has_module_permission = has_view_permission = administers
    has_change_permission = has_delete_permission = administers
    has_add_permission = is_superuser  # The form lists the accounts of every workspace.

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        return super().get_queryset(request).filter(workspace__in=administered(request))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("user", "workspace") if obj else ()

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        audit(request, obj, "member.removed", {"role": obj.role})
        super().delete_model(request, obj)
