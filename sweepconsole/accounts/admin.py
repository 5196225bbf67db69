"""Django's admin pages for users and groups, changed to save only the edited fields."""

from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from sweepconsole.accounts import factors
from sweepconsole.actors import refuse_reserved
from sweeps import Context
from sweeps.admin.editing import EditingAdmin
from sweeps.admin.workspaces import is_superuser
from sweeps.text.wording import counted

admin.site.unregister([Group, User])
# allauth's pages would let staff give any account a factor or an identity of their own.
admin.site.unregister([Authenticator, EmailAddress, SocialAccount, SocialApp, SocialToken])


@admin.register(Group)
class GroupAdmin(EditingAdmin, auth.GroupAdmin):
    pass


@admin.register(User)
class UserAdmin(EditingAdmin, auth.UserAdmin):  # type: ignore[type-arg]
    readonly_fields = ("last_login", "date_joined")
    actions = ("reset_second_factor", "disconnect_sso")

    has_recover_permission = is_superuser

    def get_form(self, request: Any, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, *args, **kwargs)
        field = form.base_fields.get("username")
        if field and not (obj and obj.username == request.POST.get("username")):
            field.validators.append(refuse_reserved)
        return form

    @admin.action(description="Reset the second factor of selected users", permissions=["recover"])
    def reset_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        context = Context(timezone.now(), request.user.get_username())
        changed = [user for user in users if factors.reset(user, context)]
        self._report(request, changed, "Reset the second factor")

    @admin.action(
        description="Disconnect single sign-on of selected users", permissions=["recover"]
    )
    def disconnect_sso(self, request: HttpRequest, users: QuerySet[User]) -> None:
        changed = [user for user in users if SocialAccount.objects.filter(user=user).delete()[0]]
        self._report(request, changed, "Disconnected single sign-on")

    def _report(self, request: HttpRequest, users: list[User], done: str) -> None:
        for user in users:
            self.log_change(request, user, f"{done}.")
        self.message_user(request, f"{done} of {counted(len(users), 'user')}.")
