"""Django's admin pages for users and groups, changed to save only the edited fields."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User

from sweepconsole.actors import refuse_reserved
from sweeps.admin.editing import EditingAdmin

admin.site.unregister([Group, User])


@admin.register(Group)
class GroupAdmin(EditingAdmin, auth.GroupAdmin):
    pass


@admin.register(User)
class UserAdmin(EditingAdmin, auth.UserAdmin):  # type: ignore[type-arg]
    readonly_fields = ("last_login", "date_joined")

    def get_form(self, request: Any, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        field = form.base_fields.get("username")
        if field and not (obj and obj.username == request.POST.get("username")):
            field.validators.append(refuse_reserved)
        return form
