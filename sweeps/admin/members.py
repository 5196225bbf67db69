"""Staff who administer a workspace can change and remove its members. A superuser can add one."""

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.http import HttpRequest

from sweeps.admin.audit import audit
from sweeps.admin.workspaces import AdministeredAdmin, administers, is_superuser
from sweeps.models import Membership

USERNAME = f"user__{get_user_model().USERNAME_FIELD}"


@admin.register(Membership)
class MembershipAdmin(AdministeredAdmin):
    event = "member"
    fields = list_display = ("user", "workspace", "role")
    fixed = ("user", "workspace")
    list_select_related = ("user", "workspace")
    search_fields = (USERNAME, "workspace__slug")
    ordering = ("workspace", USERNAME)
    actions = None  # Deleting several at once would write no events.

    has_delete_permission = administers
    has_add_permission = is_superuser  # The form lists the accounts of every workspace.

    def delete_model(self, request: HttpRequest, obj: Membership) -> None:
        audit(request, obj, "member.removed", {"role": obj.role})
        super().delete_model(request, obj)
