"""What one signed-in person may see and do."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

from sweeps.declare.registry import record_type
from sweeps.models import Membership, Workspace

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Access:
    """Members have a role per workspace. Staff have the rows in no workspace. Superusers have all.

    Rows in no workspace are the installation's. Django's permissions to view and change exceptions
    also give access to those rows. In a project with no workspaces, that is everything.
    """

    name: str
    roles: dict[int, str]
    is_staff: bool
    is_superuser: bool
    sees_installation: bool
    operates_installation: bool
    only: int | None = None  # The workspace that the person has switched to.

    @classmethod
    def of(cls, request: HttpRequest) -> "Access":
        if "_sweeps_access" not in vars(request):
            user: Any = request.user
            superuser = getattr(user, "is_superuser", False)
            staff = superuser or getattr(user, "is_staff", False)
            may = getattr(user, "has_perm", lambda permission: False)
            operates = staff or may("sweeps.change_sweepexception")
            vars(request)["_sweeps_access"] = cls(
                name=user.get_username(),
                roles=dict(Membership.objects.filter(user=user).values_list("workspace", "role")),
                is_staff=staff,
                is_superuser=superuser,
                sees_installation=operates or may("sweeps.view_sweepexception"),
                operates_installation=operates,
            )
        access: Access = vars(request)["_sweeps_access"]
        return access

    @property
    def workspace_ids(self) -> list[int | None] | None:
        """The visible workspaces, or None for all. In the list, None means the installation."""
        if self.is_superuser and self.only is None:
            return None
        ids: list[int | None] = [self.only] if self.only else [*self.roles]
        return [*ids, None] if self.sees_installation else ids

    @property
    def operated_ids(self) -> list[int]:
        return [pk for pk, role in self.roles.items() if role != Membership.Role.VIEWER]

    @property
    def administered_ids(self) -> list[int]:
        return [pk for pk, role in self.roles.items() if role == Membership.Role.ADMIN]

    def administered(self) -> QuerySet[Workspace]:
        workspaces = Workspace.objects.all()
        return workspaces if self.is_superuser else workspaces.filter(pk__in=self.administered_ids)

    def workspaces(self) -> QuerySet[Workspace]:
        workspaces = Workspace.objects.all()
        return workspaces if self.is_superuser else workspaces.filter(pk__in=self.roles)

    def visible(self, rows: Rows) -> Rows:
        if self.workspace_ids is None:
            return rows
        return record_type(rows.model).within(rows, *self.workspace_ids)  # type: ignore[return-value]

    def operable(self, rows: Rows) -> Rows:
        if self.is_superuser:
            return rows
        ids = [*self.operated_ids, *[None] * self.operates_installation]
        return record_type(rows.model).within(rows, *ids)  # type: ignore[return-value]

    def can_see(self, workspace_id: int | None) -> bool:
        return self.workspace_ids is None or workspace_id in self.workspace_ids

    def can_operate(self, workspace_id: int | None) -> bool:
        if workspace_id is None:
            return self.operates_installation
        return self.is_superuser or workspace_id in self.operated_ids
