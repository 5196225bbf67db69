"""Django admin pages for a workspace's kinds, responsibilities and reminder policy."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import capfirst

from attention import actions, names, targets
from attention.facts.people import MEMBERS, Directory
from attention.models import Holder, Kind, Policy, Responsibility
from sweeps import Context
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Membership, Workspace
from sweeps.toolkit.pages import AdministeredAdmin, administered
from sweeps.toolkit.text import format_period

REMINDER_FIELDS = ("remind_before", "remind_every", "overdue_reminders")


class OwnedForm(forms.ModelForm):  # type: ignore[type-arg]
    """For a new record, offers choices from all the user's workspaces, so validate the choice."""

    @property
    def workspaces(self) -> QuerySet[Workspace]:
        if self.instance.pk:
            return Workspace.objects.filter(pk=self.instance.workspace_id)
        return self.fields["workspace"].queryset  # type: ignore[attr-defined, no-any-return]

    @property
    def workspace(self) -> Workspace | None:
        return self.instance.workspace if self.instance.pk else self.cleaned_data.get("workspace")

    def members(self) -> set[str]:
        members = MEMBERS.filter(workspace__in=self.workspaces)
        return set(members.values_list("user__username", flat=True))

    def require_members(self, people: set[str]) -> None:
        if workspace := self.workspace:
            directory = Directory([workspace.pk])
            unknown = sorted(each for each in people if not directory.member(workspace.pk, each))
            if unknown:
                raise forms.ValidationError(f"Not a member of {workspace}: {', '.join(unknown)}.")


class KindForm(OwnedForm):
    escalate_to = forms.ChoiceField(required=False, help_text="Who is added to the audience.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = Responsibility.objects.filter(workspace__in=self.workspaces)
        offered = {
            *(targets.ROLE + role for role in Membership.Role.values),
            *(targets.RESPONSIBILITY + name for name in stored.values_list("name", flat=True)),
            *(targets.PERSON + name for name in self.members()),
            *filter(None, [self.instance.escalate_to]),
        }
        choices = [(each, capfirst(each).replace(":", ": ", 1)) for each in sorted(offered)]
        self.fields["escalate_to"].choices = [("", "Nobody"), *choices]  # type: ignore[attr-defined]

    def clean_escalate_to(self) -> str:
        target: str = self.cleaned_data["escalate_to"]
        if self.workspace and target != self.instance.escalate_to:
            if target.startswith(targets.PERSON):
                self.require_members({target.removeprefix(targets.PERSON)})
            try:
                known = actions.setup.responsibilities(self.workspace.pk)
                actions.setup.require_known([target], known)
            except Problem as problem:
                raise forms.ValidationError(str(problem)) from None
        return target


class ResponsibilityForm(OwnedForm):
    held_by = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        holders = self.instance.holders.all() if self.instance.pk else ()
        self.initial["held_by"] = sorted(each.person for each in holders)
        members = self.members()
        self.fields["held_by"].choices = [  # type: ignore[attr-defined]
            (name, name if name in members else f"{name} (not an active member)")
            for name in sorted(members.union(self.initial["held_by"]))
        ]

    def clean_held_by(self) -> list[str]:
        self.require_members(set(self.cleaned_data["held_by"]) - set(self.initial["held_by"]))
        return sorted(self.cleaned_data["held_by"])


class OwnedAdmin(AdministeredAdmin):
    list_select_related = ("workspace",)
    list_filter = (("workspace", admin.RelatedOnlyFieldListFilter),)
    view_on_site = False
    fixed: tuple[str, ...] = ("workspace", "name")  # Read-only, since other rows refer to them.

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        choices = administered(request)
        only = choices.first() if choices.count() == 1 else None
        return super().formfield_for_foreignkey(db_field, request, queryset=choices, initial=only)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        context = Context(timezone.now())
        replanned = actions.planning.replan(form.instance.workspace_id, context)
        coordination.prompt(names.PLAN_REMINDERS, replanned, context)


@admin.register(Kind)
class KindAdmin(OwnedAdmin):
    event = "kind"
    form = KindForm
    list_display = ("name", "workspace", "severity", "escalation", "in_use")
    search_fields = ("name",)
    ordering = ("workspace", "name")
    fieldsets = (
        (None, {"fields": ("workspace", "name", "severity", "retired")}),
        ("Escalation", {"fields": ("escalate_after", "escalate_to")}),
        (
            "Suggested reminders",
            {
                "fields": REMINDER_FIELDS,
                "description": "Nothing is sent until the workspace's reminder policy is turned "
                "on. An empty field uses the policy's value. Write periods like 4 hours.",
            },
        ),
    )

    def escalation(self, kind: Kind) -> str:
        if kind.escalate_after is None:
            return "None"
        target = targets.describe(kind.escalate_to)
        return f"To {target}, after {format_period(kind.escalate_after)}"

    @admin.display(boolean=True)
    def in_use(self, kind: Kind) -> bool:
        return not kind.retired


@admin.register(Responsibility)
class ResponsibilityAdmin(OwnedAdmin):
    event = "responsibility"
    form = ResponsibilityForm
    fields = ("workspace", "name", "held_by")
    list_display = ("name", "workspace", "holders")
    ordering = ("workspace", "name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Responsibility]:
        return super().get_queryset(request).prefetch_related("holders")

    def holders(self, responsibility: Responsibility) -> str:
        return ", ".join(sorted(map(str, responsibility.holders.all()))) or "Nobody"

    def store(self, request: HttpRequest, obj: Any, form: Any) -> None:
        obj.save()
        actions.setup.set_holders(obj, form.cleaned_data["held_by"])

    def stored(self, pk: Any) -> dict[str, Any]:
        holders = Holder.objects.filter(responsibility=pk).values_list("person", flat=True)
        return super().stored(pk) | {"held_by": sorted(holders)}


@admin.register(Policy)
class PolicyAdmin(OwnedAdmin):
    event = "policy"
    fixed = ("workspace",)
    fields = ("workspace", "enabled", *REMINDER_FIELDS, "follow_suggestions")
    list_display = ("workspace", "enabled")
    ordering = ("workspace",)
